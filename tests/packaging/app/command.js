import { outcomeOf } from "./job.js";

outcomeOf(process.argv[2]).then((outcome) => console.log(JSON.stringify(outcome)));
