//! A digest of a file's text, which also tells whether the file has only grown since it was last read.

use xxhash_rust::xxh3::Xxh3Default;

use super::Earlier;

pub struct Fingerprint {
    hasher: Xxh3Default,
    pub bytes: u64,
    earlier: Option<Earlier>,
    /// The earlier edition, once the text has been seen to start with it.
    pub continues: Option<i64>,
}

impl Fingerprint {
    pub fn new(earlier: Option<Earlier>) -> Self {
        let earlier = earlier.filter(|earlier| earlier.text_bytes > 0);
        Self { hasher: Xxh3Default::new(), bytes: 0, earlier, continues: None }
    }

    pub fn update(&mut self, mut text: &[u8]) {
        let end = self.bytes + text.len() as u64;
        if let Some(earlier) = self.earlier.take_if(|earlier| earlier.text_bytes <= end) {
            let (old, new) = text.split_at((earlier.text_bytes - self.bytes) as usize);
            self.hasher.update(old);
            // What is appended to an unfinished line can spoil it.
            let is_intact = old.ends_with(b"\n") && earlier.edition == self.edition();
            self.continues = is_intact.then_some(earlier.edition);
            text = new;
        }
        self.hasher.update(text);
        self.bytes = end;
    }

    pub fn edition(&self) -> i64 {
        self.hasher.digest().cast_signed()
    }
}
