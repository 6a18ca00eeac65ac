//! The simulated directories: the names that callers see, and those that are durable.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Component, Path};

use super::content::Luck;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Node {
    File(usize),
    Dir(usize),
}

/// A directory's number and a name in it.
pub(super) type Name = (usize, String);

/// Names that are set or removed together, as the two of a rename are.
type Change = Vec<(Name, Option<Node>)>;

const ROOT: usize = 0;

#[derive(Default)]
pub(super) struct Names {
    visible: BTreeMap<Name, Node>,
    stored: BTreeMap<Name, Node>,
    unsynced: Vec<Change>,
    last_dir: usize,
}

impl Names {
    pub(super) fn get(&self, name: &Name) -> Option<Node> {
        self.visible.get(name).copied()
    }

    pub(super) fn name(&self, path: &Path) -> io::Result<Name> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.dir(parent)?, name.to_string_lossy().into_owned()))
    }

    pub(super) fn dir(&self, path: &Path) -> io::Result<usize> {
        parts(path).try_fold(ROOT, |dir, part| match self.get(&(dir, part)) {
            Some(Node::Dir(child)) => Ok(child),
            Some(Node::File(_)) => Err(ErrorKind::NotADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        })
    }

    pub(super) fn list(&self, dir: usize) -> Vec<String> {
        let names = self.visible.keys().filter(|(parent, _)| *parent == dir);
        names.map(|(_, name)| name.clone()).collect()
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = Node> {
        self.visible.values().copied()
    }

    pub(super) fn create_dir(&mut self, path: &Path) -> io::Result<()> {
        let mut dir = ROOT;
        for part in parts(path) {
            let name = (dir, part);
            dir = match self.get(&name) {
                Some(Node::Dir(child)) => child,
                Some(Node::File(_)) => return Err(ErrorKind::NotADirectory.into()),
                None => {
                    self.last_dir += 1;
                    self.change(vec![(name, Some(Node::Dir(self.last_dir)))]);
                    self.last_dir
                }
            };
        }
        Ok(())
    }

    /// Refuses to let a directory that has entries be removed or replaced.
    pub(super) fn check_removable(&self, name: &Name) -> io::Result<()> {
        match self.get(name) {
            Some(Node::Dir(dir)) if !self.list(dir).is_empty() => {
                Err(ErrorKind::DirectoryNotEmpty.into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn change(&mut self, change: Change) {
        apply(&mut self.visible, &change);
        self.unsynced.push(change);
    }

    pub(super) fn sync(&mut self, dir: usize) {
        for change in std::mem::take(&mut self.unsynced) {
            if change.iter().any(|((parent, _), _)| *parent == dir) {
                apply(&mut self.stored, &change);
                // A rename out of another directory outdates what was waiting there for that name.
                for earlier in &mut self.unsynced {
                    earlier.retain(|(name, _)| change.iter().all(|(changed, _)| changed != name));
                }
            } else {
                self.unsynced.push(change);
            }
        }
    }

    pub(super) fn lose_power(&mut self, luck: &mut Luck) {
        for change in self.unsynced.drain(..).filter(|_| luck.survives()) {
            apply(&mut self.stored, &change);
        }
        self.visible.clone_from(&self.stored);
    }
}

fn apply(names: &mut BTreeMap<Name, Node>, change: &Change) {
    for (name, node) in change {
        match node {
            Some(node) => names.insert(name.clone(), *node),
            None => names.remove(name),
        };
    }
}

fn parts(path: &Path) -> impl Iterator<Item = String> {
    path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(name.to_string_lossy().into_owned()),
        _ => None,
    })
}
