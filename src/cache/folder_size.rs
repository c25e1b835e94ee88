//! A running total of a folder's size, so that a store need not look at every file.
//!
//! It is kept in a file, which is updated without a lock. Lost updates and files that others add or remove
//! make it drift, so the folder is counted anew each time that it may have grown by an eighth.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::os::process::check_size_limit;

#[derive(Clone, Copy, Default)]
pub struct FolderSize {
    pub bytes: u64,
    /// How many more stores may rely on `bytes`.
    pub stores_left: u64,
}

impl FolderSize {
    pub fn counted(entries: u64, bytes: u64) -> Self {
        Self { bytes, stores_left: entries / 8 }
    }

    /// If the file is new or unreadable, no stores are left, so the folder is counted.
    pub fn read(file: &File) -> Self {
        let mut words = [0_u64; 2];
        match file.read_exact_at(bytemuck::bytes_of_mut(&mut words), 0) {
            Ok(()) => Self { bytes: u64::from_le(words[0]), stores_left: u64::from_le(words[1]) },
            Err(_) => Self::default(),
        }
    }

    /// If this fails, the next store counts the folder.
    pub fn write(self, file: &File) {
        let words = [self.bytes, self.stores_left].map(u64::to_le);
        if check_size_limit(size_of_val(&words) as u64).is_ok() {
            let _ = file.write_all_at(bytemuck::bytes_of(&words), 0);
        }
    }

    /// `None` if it is time for a count.
    pub fn after_store(self, size: u64, max_size: u64) -> Option<Self> {
        let bytes = self.bytes.checked_add(size).filter(|&bytes| bytes <= max_size)?;
        Some(Self { bytes, stores_left: self.stores_left.checked_sub(1)? })
    }
}
