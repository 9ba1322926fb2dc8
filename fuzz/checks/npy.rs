use fewbits::format::npy;

pub fn check(file: &[u8]) {
    check_file(file);
    // Few changes to the dict would survive if its length had to change with it.
    let dict = file.get(10..).unwrap_or_default();
    check_file(&[npy::MAGIC, &[2, 0], &(dict.len() as u32).to_le_bytes(), dict].concat());
}

fn check_file(file: &[u8]) {
    let Ok(array) = npy::parse(file) else { return };
    let (_, end) = npy::dict_range(&file[..12]).unwrap();
    assert_eq!(array.tensor.byte_offset, end as u64);
    super::check_tensor(&array.tensor);
    assert_eq!(npy::parse(&file[..end]), Ok(array), "the data plays no part");
}
