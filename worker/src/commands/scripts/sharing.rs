//! Makes a script that one shard has cached known to all. Each compiles it when it first runs it.

use std::rc::Rc;

use ruvio_shared::control::{Change, Namespace};

use crate::commands::Shard;
use crate::scripting::Script;

impl Shard {
    /// One that is larger than any cache stays here.
    pub(super) fn share_script(&mut self, script: Rc<Script>) -> Rc<Script> {
        let (name, value) = (script.sha.as_ref(), &*script.body);
        if name.len() + value.len() <= Namespace::Scripts.max_bytes() {
            self.share(
                Namespace::Scripts,
                vec![Change::Put { name: name.into(), value: value.into() }],
            );
        }
        script
    }

    pub(in crate::commands) fn follow_scripts(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Put { value, .. } => {
                    self.scripts.cache.insert(Script::new(&value).expect("its author has read it"));
                }
                Change::Remove { .. } => unreachable!("each shard evicts scripts by itself"),
                Change::Clear => self.scripts.flush(),
            }
        }
    }
}
