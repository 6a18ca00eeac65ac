//! Counts what an import cannot carry, by cause, in memory that no file can make grow without end.

const MAX_CAUSES: usize = 100;
const MAX_EXAMPLES: usize = 10;
const OTHER_CAUSES: &str = "other causes";

#[derive(Debug, Default)]
pub struct Omissions(Vec<Omission>);

#[derive(Debug, serde::Serialize)]
pub struct Omission {
    pub cause: String,
    pub count: u64,
    /// The first few, by name.
    pub examples: Vec<String>,
}

impl Omissions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In the order in which the file first showed each.
    pub fn by_cause(&self) -> &[Omission] {
        &self.0
    }

    pub(super) fn add(&mut self, cause: &str, example: impl FnOnce() -> String) {
        let known = self.0.iter().position(|omission| omission.cause == cause);
        let index = known.unwrap_or(self.0.len().min(MAX_CAUSES));
        if index == self.0.len() {
            let cause = if index < MAX_CAUSES { cause } else { OTHER_CAUSES }.to_owned();
            self.0.push(Omission { cause, count: 0, examples: Vec::new() });
        }
        let omission = &mut self.0[index];
        omission.count += 1;
        if omission.examples.len() < MAX_EXAMPLES {
            omission.examples.push(example());
        }
    }
}
