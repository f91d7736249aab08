//! Ratios from paired runs.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

/// A geometric mean with its 95% confidence interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ratio {
    /// The estimate.
    pub mean: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Ratio {
    /// The geometric mean over `cells` of one server's figures to another's, paired by round.
    ///
    /// Cells differ by design, so only the spread within each counts, by Student's t on the
    /// logarithms. `None` with fewer than two rounds.
    pub fn of<'a>(cells: impl IntoIterator<Item = (&'a [f64], &'a [f64])>) -> Option<Self> {
        let (mut count, mut sum, mut variance, mut freedom) = (0.0, 0.0, 0.0, 0.0);
        for (this, other) in cells {
            let logs: Vec<f64> =
                this.iter().zip(other).map(|(this, other)| (this / other).ln()).collect();
            let rounds = logs.len() as f64;
            count += 1.0;
            sum += (&logs).mean();
            variance += (&logs).variance() / rounds;
            freedom += rounds - 1.0;
        }
        let margin = StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(0.975) * variance.sqrt();
        let [low, mean, high] = [-margin, 0.0, margin].map(|offset| ((sum + offset) / count).exp());
        Some(Self { mean, low, high })
    }
}

impl std::fmt::Display for Ratio {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.mean, self.low, self.high)
    }
}

/// The median.
pub fn median(values: &[f64]) -> f64 {
    Data::new(values.to_vec()).median()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students_on_the_logarithms() {
        // The logarithms to base 2 are 0, 1 and 2, and t is 4.3027 at two degrees of freedom.
        let ratio = Ratio::of([(&[10.0, 40.0, 20.0][..], &[10.0, 20.0, 5.0][..])]).unwrap();
        assert!((ratio.mean - 2.0).abs() < 1e-9);
        assert!((ratio.high.log2() - 1.0 - 4.3027 / 3f64.sqrt()).abs() < 1e-3);
        assert!((ratio.low * ratio.high - 4.0).abs() < 1e-9);
    }

    #[test]
    fn neither_drift_nor_a_difference_between_cells_is_spread() {
        let ratio = Ratio::of([(&[2.0, 20.0][..], &[1.0, 10.0][..]), (&[8.0, 80.0], &[1.0, 10.0])])
            .unwrap();
        assert_eq!(ratio.to_string(), "4.00 (4.00 to 4.00)");
    }

    #[test]
    fn one_round_gives_no_interval() {
        assert!(Ratio::of([(&[2.0][..], &[1.0][..])]).is_none());
    }
}
