//! What a script or a function declares about itself.

use bitflags::bitflags;
use ruvio_shared::resp::split_words;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct ScriptFlags: u8 {
        const NO_WRITES = 1;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
    }
}

impl ScriptFlags {
    /// In the order in which Redis lists them.
    pub(crate) const WORDS: [(&str, Self); 5] = [
        ("no-writes", Self::NO_WRITES),
        ("allow-oom", Self::ALLOW_OOM),
        ("allow-stale", Self::ALLOW_STALE),
        ("no-cluster", Self::NO_CLUSTER),
        ("allow-cross-slot-keys", Self::ALLOW_CROSS_SLOT_KEYS),
    ];

    /// Whether a full shard refuses the script.
    pub(crate) fn needs_memory(self) -> bool {
        !self.intersects(Self::NO_WRITES | Self::ALLOW_OOM)
    }

    pub(crate) fn from_word(word: &[u8]) -> Option<Self> {
        Self::WORDS.iter().find(|(name, _)| name.as_bytes() == word).map(|&(_, flag)| flag)
    }
}

/// The flags of a script that has a shebang line, and where that line's break is. The error is the
/// text of a reply.
pub(crate) fn read_shebang(body: &[u8]) -> Result<(Option<ScriptFlags>, usize), Vec<u8>> {
    if !body.starts_with(b"#!") {
        return Ok((None, 0));
    }
    let refusal = |text: &str, word: &[u8]| [text.as_bytes(), word].concat();
    let end = memchr::memchr(b'\n', body).ok_or("ERR Invalid script shebang")?;
    let words = split_words(&body[..end]).unwrap_or_default();
    let (engine, options) = words.split_first().ok_or("ERR Invalid engine in script shebang")?;
    if engine != b"#!lua" {
        return Err(refusal("ERR Unexpected engine in script shebang: ", engine));
    }
    let mut flags = ScriptFlags::empty();
    for option in options {
        let list = option
            .strip_prefix(b"flags=")
            .ok_or_else(|| refusal("ERR Unknown lua shebang option: ", option))?;
        for word in list.split(|&byte| byte == b',').filter(|_| !list.is_empty()) {
            flags |= ScriptFlags::from_word(word)
                .ok_or_else(|| refusal("ERR Unexpected flag in script shebang: ", word))?;
        }
    }
    Ok((Some(flags), end))
}
