//! What a table asks of the things that it holds.

/// What a table holds: a word that leads to a key and has room for a tag.
pub(crate) trait Item {
    fn key(&self) -> &[u8];
    /// The word itself, which is never zero and has the tag in its top bits.
    fn word(&self) -> u64;
    fn set_tag(&mut self, tag: u16);
    /// Starts loading the item into the cache.
    fn prefetch(&self);

    #[inline]
    fn tag(&self) -> u16 {
        (self.word() >> 48) as u16
    }
}

/// An item that gives a meaning to another.
pub(crate) trait Wrapper {
    fn inner(&self) -> &impl Item;
    fn inner_mut(&mut self) -> &mut impl Item;

    /// Starts loading as much as a lookup needs.
    #[inline]
    fn fetch(&self) {
        self.inner().prefetch();
    }
}

impl<W: Wrapper> Item for W {
    #[inline]
    fn key(&self) -> &[u8] {
        self.inner().key()
    }

    #[inline]
    fn word(&self) -> u64 {
        self.inner().word()
    }

    #[inline]
    fn set_tag(&mut self, tag: u16) {
        self.inner_mut().set_tag(tag);
    }

    #[inline]
    fn prefetch(&self) {
        self.fetch();
    }
}
