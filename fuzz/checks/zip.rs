use fewbits::format::zip;
use fewbits::layout::MAX_COUNT;

pub fn check(file: &[u8]) {
    zip::starts_with_array(file);
    // The input is the whole archive, and then the end of ever larger ones.
    for size in [file.len() as u64, 5 << 30, MAX_COUNT] {
        let Ok((offset, length)) = zip::find_directory(file, size) else { continue };
        assert!(offset + length <= size && length <= u32::MAX.into());
        let from = |offset: u64| &file[offset.min(file.len() as u64) as usize..];
        let directory = &from(offset)[..from(offset).len().min(length as usize)];
        let _ = zip::members(directory, size, &mut |member| {
            assert!(directory.get(member.name.clone()).is_some());
            assert!(member.offset + member.stored_length <= size && member.length <= MAX_COUNT, "{member:?}");
            assert!(member.length / if member.is_deflated { 1032 } else { 1 } <= member.stored_length);
            if let Ok(length) = zip::local_header_length(from(member.offset)) {
                assert!((30..1 << 18).contains(&length));
            }
        });
    }
}
