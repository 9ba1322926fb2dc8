// Everything is put in the page as text, never as markup.

export const byId = <Type extends HTMLElement>(id: string) => document.getElementById(id) as Type;

type Child = Node | string;

export function make<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className: string, ...children: Child[]) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export type Figure = [label: string, value: string, className?: string];

export function showFigures(list: HTMLElement, figures: Figure[]): void {
  list.replaceChildren(
    ...figures.map(([label, value, className = ""]) =>
      make("div", className, make("dt", "", label), make("dd", "", value)),
    ),
  );
}

/** The first cell of each row is its heading. */
export function showTable(table: HTMLElement, headings: string[], rows: Child[][]): void {
  const cells = (row: Child[]) => row.map((cell, index) => make(index === 0 ? "th" : "td", "", cell));
  table.replaceChildren(
    make("thead", "", make("tr", "", ...headings.map((text) => make("th", "", text)))),
    make("tbody", "", ...rows.map((row) => make("tr", "", ...cells(row)))),
  );
}
