//! The typed commands. Each is declared once, and becomes a method of `Client` that returns its
//! reply and a method of `Pipeline` that queues it, for a pipeline or a transaction.

/// `name<generics>(arguments) -> reply = words`, then optionally how to read the reply.
/// An argument without a type takes any [`Args`].
macro_rules! commands {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$($generic:ident),+>)? ($($argument:ident $(: $type:ty)?),*) -> $reply:ty
            = $words:expr $(, $read:path)?;
    )*) => {
        impl $crate::Client {$(
            $(#[$doc])*
            pub fn $name $(<$($generic: $crate::FromValue),+>)? (
                &mut self, $($argument: commands!(@type $($type)?)),*
            ) -> $crate::Result<$reply> {
                self.send($words)$(.and_then($read))?
            }
        )*}

        impl $crate::Pipeline {$(
            #[doc = concat!("Queues [`Client::", stringify!($name), "`](crate::Client::", stringify!($name), ").")]
            pub fn $name(&mut self, $($argument: commands!(@type $($type)?)),*) -> &mut Self {
                self.push($words)
            }
        )*}
    };
    (@type) => { impl $crate::Args };
    (@type $type:ty) => { $type };
}

mod blocking;
mod collections;
mod keys;
mod scan;
mod scripts;
mod streams;

use std::time::Duration;

pub use keys::Ttl;
pub use scripts::Script;
pub use streams::Entry;

use crate::Args;

/// Rounds up, since zero means "at once" to some commands and "never" to others.
fn millis(time: Duration) -> u64 {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

/// Words behind their number, as scripts take their keys.
struct Counted<A>(A);

impl<A: Args> Args for Counted<A> {
    fn each_word(&self, word: &mut impl FnMut(&[u8])) {
        let mut count = 0usize;
        self.0.each_word(&mut |_| count += 1);
        (count, &self.0).each_word(word);
    }
}
