//! Prints Markdown tables, a line as soon as it is measured.

use crate::server::Contender;

const NAME_WIDTH: usize = 38;
const FIGURE_WIDTH: usize = 6;
const RATIO_WIDTH: usize = 6;

/// Which way a figure is better, if it is compared at all.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Better {
    Higher,
    Lower,
    Neither,
}

/// A column's title and how its figures compare.
pub(crate) type Column = (&'static str, Better);

/// One server's figures in column order. Columns that do not apply to it come last and are absent.
pub(crate) type Figures = (Contender, Vec<f64>);

pub(crate) struct Table {
    columns: &'static [Column],
    /// How many times better Ruvio was in the first column of each line.
    leading_ratios: Vec<f64>,
    contenders: usize,
}

impl Table {
    pub(crate) fn begin(title: &str, columns: &'static [Column], contenders: &[Contender]) -> Self {
        let table = Self { columns, leading_ratios: Vec::new(), contenders: contenders.len() };
        let names: Vec<String> = contenders.iter().map(Contender::to_string).collect();
        println!("\n## {title} ({})\n", names.join(" / "));
        table.print_line("Scenario", ' ', |column| (columns[column].0.into(), "Ratio".into()));
        table.print_line("", '-', |_| Default::default());
        table
    }

    pub(crate) fn add(&mut self, name: &str, line: &[Figures]) {
        self.leading_ratios.extend(ratio(line, 0, self.columns[0].1));
        self.print_line(name, ' ', |column| {
            let figures: Vec<String> =
                line.iter().map(|(_, figures)| format_figure(figures.get(column))).collect();
            let ratio = ratio(line, column, self.columns[column].1);
            (figures.join(" / "), ratio.map_or("-".into(), |ratio| format!("{ratio:.2}x")))
        });
    }

    pub(crate) fn finish(self) {
        let ratios = &self.leading_ratios;
        if ratios.len() > 1 {
            let mean_log = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
            let lowest = ratios.iter().copied().fold(f64::INFINITY, f64::min);
            let title = self.columns[0].0;
            println!("\n{title}: geometric mean {:.2}x, lowest {lowest:.2}x.", mean_log.exp());
        }
    }

    /// `cells` gives a column's figures and its ratio.
    fn print_line(&self, name: &str, padding: char, cells: impl Fn(usize) -> (String, String)) {
        let pad = |text: &str, width: usize| {
            padding.to_string().repeat(width.saturating_sub(text.chars().count()))
        };
        let mut line = format!("| {name}{} |", pad(name, NAME_WIDTH));
        for (column, &(title, better)) in self.columns.iter().enumerate() {
            let width =
                (self.contenders * (FIGURE_WIDTH + " / ".len()) - " / ".len()).max(title.len());
            let (figures, ratio) = cells(column);
            line += &format!(" {}{figures} |", pad(&figures, width));
            if better != Better::Neither && self.contenders > 1 {
                line += &format!(" {}{ratio} |", pad(&ratio, RATIO_WIDTH));
            }
        }
        println!("{line}");
    }
}

fn format_figure(figure: Option<&f64>) -> String {
    match figure {
        Some(figure) if figure.abs() < 100.0 => format!("{figure:FIGURE_WIDTH$.1}"),
        Some(figure) => format!("{figure:FIGURE_WIDTH$.0}"),
        None => format!("{:>FIGURE_WIDTH$}", "-"),
    }
}

/// How many times better Ruvio is than the better peer.
fn ratio(line: &[Figures], column: usize, better: Better) -> Option<f64> {
    let of_side = |is_ruvio: bool| {
        line.iter()
            .filter(move |(contender, _)| (*contender == Contender::Ruvio) == is_ruvio)
            .filter_map(move |(_, figures)| figures.get(column).copied())
    };
    let ruvio = of_side(true).next()?;
    match better {
        Better::Higher => Some(ruvio / of_side(false).reduce(f64::max)?),
        Better::Lower => Some(of_side(false).reduce(f64::min)? / ruvio),
        Better::Neither => None,
    }
}

pub(crate) fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut sorted: Vec<f64> = samples.collect();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_to_the_better_peer_and_above_one_when_ruvio_wins() {
        let line = [
            (Contender::Ruvio, vec![12.0, 1.0]),
            (Contender::Redis, vec![6.0, 4.0]),
            (Contender::Valkey, vec![4.0, 3.0]),
        ];
        assert_eq!(ratio(&line, 0, Better::Higher), Some(2.0));
        assert_eq!(ratio(&line, 1, Better::Lower), Some(3.0));
        assert_eq!(ratio(&line[..1], 0, Better::Higher), None);
        assert_eq!(ratio(&line[1..], 0, Better::Higher), None);
    }
}
