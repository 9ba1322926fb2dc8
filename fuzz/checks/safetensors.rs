use fewbits::format::{kind_of, not_a_model, safetensors};

pub fn check(file: &[u8]) {
    kind_of(file);
    not_a_model(file);
    safetensors::memory_for(file);
    check_file(file);
    // Few changes to the JSON would survive if its length had to change with it.
    let json = file.get(8..).unwrap_or_default();
    check_file(&[&(json.len() as u64).to_le_bytes(), json].concat());
}

fn check_file(file: &[u8]) {
    let Ok(header) = safetensors::parse(file) else { return };
    let mut end = safetensors::header_length(&file[..file.len().min(32)]).unwrap();
    for (index, tensor) in header.tensors.iter().enumerate() {
        assert_eq!(tensor.byte_offset, end, "tensors tile the data");
        assert!(header.tensors[..index].iter().all(|other| other.name != tensor.name));
        end = super::check_tensor(tensor);
    }
    assert_eq!(header.file_length, end);
}
