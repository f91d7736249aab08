//! Merges the partitions' statistics of a column, so that one estimate is about the sum of stock's for each partition.
//!
//! Autovacuum never analyzes a partitioned table, and its statistics would cover the partitions that are pruned too. Each partition
//! is reduced once to a [`Digest`], so that a merge reads no catalog, and an `ANALYZE` costs only that partition's digest.

use pg::memory::{Context, Growing};

/// How many values a digest takes from a histogram, and as many again from the values that are not much more common than others.
const POINTS: usize = 16;
/// A column with no more distinct values than this has only common ones.
const FEW_VALUES: f32 = 10.0;
/// The size of the merged lists, which is `ANALYZE`'s by default.
const TARGET: usize = 100;
/// How many of all the digests' points a merge sorts.
const SAMPLE: usize = 4 * TARGET;
/// What the planner assumes of a column without statistics.
const DEFAULT_DISTINCT: f32 = 200.0;

/// A value, and the fraction or the number of rows that it stands for.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Weighted<V> {
    pub value: V,
    pub weight: f32,
}

/// The order of a column's type.
pub trait Order<V> {
    fn compare(&self, a: V, b: V) -> core::cmp::Ordering;
    /// Sorts by value.
    fn sort(&self, values: &mut [Weighted<V>]);
}

/// A row of `pg_statistic`.
pub struct Statistics<'a, V> {
    pub null_fraction: f32,
    /// A count, or minus a fraction of the rows, or 0 if it is not known.
    pub distinct: f32,
    pub correlation: f32,
    /// The most common first.
    pub common: &'a [V],
    pub frequencies: &'a [f32],
    pub histogram: &'a [V],
}

/// What a merge needs of one partition's [`Statistics`].
pub struct Digest<'m, V> {
    null_fraction: f32,
    distinct: f32,
    correlation: f32,
    common: &'m [Weighted<V>],
    /// The fraction of rows that are neither null nor common.
    rest: f32,
    /// These stand for the rest.
    points: &'m [Weighted<V>],
    /// The histogram's first and last value.
    ends: Option<[V; 2]>,
}

fn count_distinct(distinct: f32, rows: f32) -> f32 {
    match distinct {
        0.0 => DEFAULT_DISTINCT.min(rows),
        ..0.0 => -distinct * rows,
        _ => distinct,
    }
}

/// The `n`th of a sequence that spreads evenly over 0 to 1, and has no period that a table's layout could share.
fn offset(n: usize) -> f32 {
    (n as u16).wrapping_mul(40503) as f32 / 65536.0
}

/// Up to [`POINTS`] of `values`, evenly spaced, which share `weight`.
fn thin<V: Copy>(values: &[V], weight: f32, offset: f32) -> impl Iterator<Item = Weighted<V>> {
    let count = values.len().min(POINTS);
    (0..count).map(move |n| Weighted {
        value: values
            [((n as f32 + offset) / count as f32 * (values.len() - 1) as f32 + 0.5) as usize],
        weight: weight / count as f32,
    })
}

impl<'m, V: Copy> Digest<'m, V> {
    /// `keep` copies a value to `context`. Partitions with unlike `seed`s keep unlike parts of their histograms.
    pub fn new(
        of: &Statistics<V>,
        rows: f32,
        seed: usize,
        context: Context<'m>,
        keep: impl Fn(V) -> V,
    ) -> Self {
        let distinct = count_distinct(of.distinct, rows).max(1.0);
        let usual = (1.0 - of.null_fraction) / distinct;
        let is_common = |&&frequency: &&f32| distinct <= FEW_VALUES || frequency > 2.0 * usual;
        let num_common = of.frequencies.iter().take_while(is_common).count();
        let (frequencies, others) = of.frequencies.split_at(num_common);
        let rest = (1.0 - of.null_fraction - frequencies.iter().sum::<f32>()).max(0.0);
        let of_others: f32 = others.iter().sum();

        let kept = |it: Weighted<V>| Weighted { value: keep(it.value), ..it };
        let common =
            of.common.iter().zip(frequencies).map(|(&value, &weight)| Weighted { value, weight });
        let from_others = thin(&of.common[num_common..], of_others, offset(seed));
        let from_histogram = thin(of.histogram, (rest - of_others).max(0.0), offset(seed));
        let num_points = others.len().min(POINTS) + of.histogram.len().min(POINTS);
        Self {
            null_fraction: of.null_fraction,
            distinct: of.distinct,
            correlation: of.correlation,
            common: context.collect(common.map(kept)),
            rest,
            points: context.collect_up_to(num_points, from_others.chain(from_histogram).map(kept)),
            ends: of.histogram.first().zip(of.histogram.last()).map(|(&a, &b)| [keep(a), keep(b)]),
        }
    }

    /// That of a partition which has no statistics.
    pub fn unknown() -> Self {
        Self {
            null_fraction: 0.0,
            distinct: 0.0,
            correlation: 0.0,
            common: &[],
            rest: 1.0,
            points: &[],
            ends: None,
        }
    }

    /// How many of the partition's `rows` the planner expects to have a value that is not common.
    fn usual_rows(&self, rows: f32) -> f32 {
        let others = count_distinct(self.distinct, rows) - self.common.len() as f32;
        self.rest * rows / others.max(1.0)
    }
}

/// The statistics of partitions that have these digests and so many rows.
pub fn merge<'m, V: Copy + 'm>(
    partitions: &[(&Digest<V>, f32)],
    order: &impl Order<V>,
    context: Context<'m>,
) -> Statistics<'m, V> {
    let sum = |of: fn(&Digest<V>, f32) -> f32| -> f32 {
        partitions.iter().map(|&(digest, rows)| f64::from(of(digest, rows))).sum::<f64>() as f32
    };
    let rows = sum(|_, rows| rows).max(1.0);
    let null_fraction = sum(|it, rows| it.null_fraction * rows) / rows;
    let mut usual_rows = sum(|it, rows| it.usual_rows(rows));
    if let Some(rows) = rows_of_ascending_value(partitions, order) {
        usual_rows = usual_rows.min(rows);
    }

    let common = common_values(partitions, usual_rows, order, context);
    let (common, dropped) = common.split_at(common.len().min(TARGET));
    let weight = |values: &[Weighted<V>]| values.iter().map(|it| it.weight).sum::<f32>();
    usual_rows = usual_rows.max(weight(dropped) / dropped.len().max(1) as f32);
    // A common value counts its usual rows in every partition, which can add up to more than there are.
    let not_null = rows * (1.0 - null_fraction);
    let scale = (not_null / weight(common).max(1.0)).min(1.0);
    let rest = not_null - weight(common) * scale;
    let others = if usual_rows > 0.0 { (rest / usual_rows).max(1.0) } else { 0.0 };
    Statistics {
        null_fraction,
        distinct: common.len() as f32 + others,
        correlation: sum(|it, rows| it.correlation * rows) / rows,
        common: context.collect(common.iter().map(|it| it.value)),
        frequencies: context.collect(common.iter().map(|it| it.weight * scale / rows)),
        histogram: histogram(partitions, dropped, order, context),
    }
}

/// How many rows can have one value of a column that is unique in each partition, if their histograms say that it ascends from one
/// partition to the next, as an id does. Stock expects a row in each, and so reads a whole table to join one row to it.
fn rows_of_ascending_value<V: Copy>(
    partitions: &[(&Digest<V>, f32)],
    order: &impl Order<V>,
) -> Option<f32> {
    let (mut rows, mut previous) = (1.0, None);
    for (digest, _) in partitions.iter().filter(|it| it.1 > 1.0) {
        match digest.ends.filter(|_| digest.distinct == -1.0) {
            Some([least, greatest]) => {
                let overlaps = previous.is_some_and(|it| order.compare(it, least).is_ge());
                rows += f32::from(overlaps);
                previous = Some(greatest);
            }
            None if digest.distinct == 0.0 => rows += 1.0,
            None => return None,
        }
    }
    Some(rows)
}

/// Each value that is common in any partition, with its rows in all of them. The most common is first.
fn common_values<'m, V: Copy + 'm>(
    partitions: &[(&Digest<V>, f32)],
    usual_rows: f32,
    order: &impl Order<V>,
    context: Context<'m>,
) -> &'m [Weighted<V>] {
    let mut excess = Growing::new(context, 0);
    for &(digest, rows) in partitions.iter().filter(|it| it.1 > 0.0) {
        let usual = digest.usual_rows(rows);
        for it in digest.common {
            excess.push(Weighted { value: it.value, weight: (it.weight * rows - usual).max(0.0) });
        }
    }
    order.sort(&mut excess);
    let totals =
        excess.chunk_by(|a, b| order.compare(a.value, b.value).is_eq()).map(|same| Weighted {
            value: same[0].value,
            weight: usual_rows + same.iter().map(|it| it.weight).sum::<f32>(),
        });
    let totals = context.collect_up_to(excess.len(), totals);
    totals.sort_unstable_by(|a, b| b.weight.total_cmp(&a.weight));
    totals
}

/// Bounds that divide the rows evenly which have none of the merged common values.
fn histogram<'m, V: Copy + 'm>(
    partitions: &[(&Digest<V>, f32)],
    dropped: &[Weighted<V>],
    order: &impl Order<V>,
    context: Context<'m>,
) -> &'m [V] {
    let lists = || partitions.iter().map(|&(it, rows)| (it.points, rows)).chain([(dropped, 1.0)]);
    let points = || {
        lists().flat_map(|(points, rows)| points.iter().map(move |it| (it.value, it.weight * rows)))
    };
    let (total, heaviest) = points()
        .fold((0.0, 0.0), |(total, heaviest): (f32, f32), (_, weight)| {
            (total + weight, heaviest.max(weight))
        });
    // A bucket that one point could fill would have equal bounds.
    let buckets = ((total / heaviest) as usize).min(TARGET);
    if buckets == 0 {
        return &[];
    }

    let (size, mut passed) = (buckets * (SAMPLE / TARGET), 0.0);
    let mut sample = Growing::new(context, size);
    let mut due = 0.0;
    points().for_each(|(value, weight)| {
        passed += weight;
        while passed > due && sample.len() < size {
            sample.push(Weighted { value, weight: 1.0 });
            due = (sample.len() as f32 + offset(sample.len())) * total / size as f32;
        }
    });
    order.sort(&mut sample);
    let bounds =
        context.collect((0..buckets + 1).map(|n| sample[n * (sample.len() - 1) / buckets].value));
    for [least, greatest] in partitions.iter().filter(|it| it.1 > 0.0).filter_map(|it| it.0.ends) {
        if order.compare(least, bounds[0]).is_lt() {
            bounds[0] = least;
        }
        if order.compare(greatest, bounds[buckets]).is_gt() {
            bounds[buckets] = greatest;
        }
    }
    bounds
}
