//! Random edits of a document that crosses every size at which its form changes, against a plain tree.

use std::fmt;

use fastrand::Rng;

use super::{joined, player};

#[derive(Clone)]
enum Model {
    Integer(i64),
    String(String),
    Array(Vec<Model>),
    Object(Vec<(String, Model)>),
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(out, "{integer}"),
            Self::String(text) => write!(out, "\"{text}\""),
            Self::Array(all) => write!(out, "[{}]", joined(all.len(), |n| all[n].to_string())),
            Self::Object(all) => {
                write!(
                    out,
                    "{{{}}}",
                    joined(all.len(), |n| format!("\"{}\":{}", all[n].0, all[n].1))
                )
            }
        }
    }
}

fn text(rng: &mut Rng) -> String {
    "x".repeat(if rng.u8(..20) == 0 { rng.usize(..1_500) } else { rng.usize(..40) })
}

/// A value with about `size` values in it.
fn value(rng: &mut Rng, size: usize) -> Model {
    let len = rng.usize(..=size);
    let children = |rng: &mut Rng| Vec::from_iter((0..len).map(|_| value(rng, size / len / 2)));
    match (size, rng.u8(..4)) {
        (0, 0) => Model::String(text(rng)),
        (0, _) => Model::Integer(rng.i64(..) >> rng.u8(8..64)),
        (_, ..2) => Model::Array(children(rng)),
        _ => Model::Object((0..).map(|n| format!("m{n}")).zip(children(rng)).collect()),
    }
}

fn any_value(rng: &mut Rng) -> Model {
    let size = rng.choice([0, 0, 0, 3, 30, 300]).unwrap();
    value(rng, size)
}

/// Edits something at or below `path`, and gives the command that does the same.
fn edit(model: &mut Model, path: &str, rng: &mut Rng) -> String {
    let choice = rng.u8(..20);
    match model {
        _ if choice == 0 && (path != "$" || rng.u8(..10) == 0) => {
            *model = if path == "$" { value(rng, 30) } else { any_value(rng) };
            format!("JSON.SET k {path} '{model}'")
        }
        Model::Integer(integer) => {
            *integer += 100;
            format!("JSON.NUMINCRBY k {path} 100")
        }
        Model::String(old) => {
            let more = text(rng);
            old.push_str(&more);
            format!("JSON.STRAPPEND k {path} '\"{more}\"'")
        }
        Model::Array(all) => edit_array(all, path, choice, rng),
        Model::Object(all) => edit_object(all, path, choice, rng),
    }
}

fn edit_array(all: &mut Vec<Model>, path: &str, choice: u8, rng: &mut Rng) -> String {
    let index = rng.usize(..all.len().max(1));
    match choice {
        _ if choice < 6 || all.is_empty() => {
            let index = if rng.bool() { index } else { all.len() };
            let count = rng.choice([1, 1, 2, 90]).unwrap();
            let new = Vec::from_iter(
                (0..count).map(|n| if n < 2 { any_value(rng) } else { value(rng, 0) }),
            );
            let texts = String::from_iter(new.iter().map(|value| format!(" '{value}'")));
            all.splice(index..index, new);
            format!("JSON.ARRINSERT k {path} {index}{texts}")
        }
        6 => {
            let stop = rng.usize(index..all.len());
            *all = all[index..=stop].to_vec();
            format!("JSON.ARRTRIM k {path} {index} {stop}")
        }
        7 => {
            *all = all.iter().step_by(2).cloned().collect();
            format!("JSON.DEL k {path}[1::2]")
        }
        8 | 9 => {
            all.remove(index);
            format!("JSON.ARRPOP k {path} {index}")
        }
        _ => edit(&mut all[index], &format!("{path}[{index}]"), rng),
    }
}

fn edit_object(all: &mut Vec<(String, Model)>, path: &str, choice: u8, rng: &mut Rng) -> String {
    let index = rng.usize(..all.len().max(1));
    match choice {
        _ if choice < 6 || all.is_empty() => {
            let (name, new) = (format!("n{}", rng.u64(..)), any_value(rng));
            let command = format!("JSON.MERGE k {path} '{{\"{name}\":{new}}}'");
            all.push((name, new));
            command
        }
        6 => {
            all.retain(|(_, value)| !matches!(value, Model::Integer(_)));
            format!("JSON.DEL k {path}[?(@<0||@>=0)]")
        }
        7..10 => format!("JSON.DEL k {path}.{}", all.remove(index).0),
        _ => {
            let (name, value) = &mut all[index];
            edit(value, &format!("{path}.{name}"), rng)
        }
    }
}

#[test]
fn random_edits_match_a_plain_tree() {
    for seed in 0..6 {
        let (mut player, mut rng) = (player(), Rng::with_seed(seed));
        let mut model = value(&mut rng, [3, 400][seed as usize % 2]);
        assert_eq!(player.call_audited(&format!("JSON.SET k $ '{model}'")), "OK");
        for step in 0..100 {
            let command = edit(&mut model, "$", &mut rng);
            assert!(!player.call_audited(&command).starts_with("(error)"), "{command}");
            let is_same = player.call("JSON.GET k").replace('\\', "") == format!("\"{model}\"");
            assert!(is_same, "seed {seed}, step {step}: {command}");
        }
    }
}
