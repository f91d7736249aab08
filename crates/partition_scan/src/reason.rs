//! Why a table is planned as on stock. docs/slow-queries.md has these words.

use crate::counters::{STOCK_COST, STOCK_FEW, STOCK_STATEMENT, STOCK_STATISTICS, STOCK_UNLIKE};

pg::reasons! {
    Reason {
        Writes: STOCK_STATEMENT, c"the statement writes or locks rows";
        Cursor: STOCK_STATEMENT, c"a cursor may be moved backwards";
        Hinted: STOCK_STATEMENT, c"the statement may have hints";
        Placement: STOCK_STATEMENT, c"the table is sampled, or is a branch of UNION ALL";
        Columns: STOCK_STATEMENT, c"a whole row or a system column is needed";
        NoPath: STOCK_STATEMENT, c"a constraint or an extension has changed the scan";
        Few: STOCK_FEW, c"fewer than four partitions are left";
        PrunedBelow: STOCK_FEW, c"prune_early prunes a lower level";
        Storage: STOCK_UNLIKE, c"a partition is foreign, is not a heap, or cannot be read";
        Indexes: STOCK_UNLIKE, c"a partition has an index that another lacks";
        Check: STOCK_UNLIKE, c"a partition has a CHECK constraint of its own";
        ExtendedStatistics: STOCK_UNLIKE, c"a partition has extended statistics";
        NoStatistics: STOCK_STATISTICS, c"a partition has rows that were never analyzed";
        Sequential: STOCK_COST, c"no index would be used";
        Large: STOCK_COST, c"the scan would read many rows";
        Inner: STOCK_COST, c"a nested loop would search every partition";
        Rival: STOCK_COST, c"another index may suit some partitions";
    }
}

#[test]
fn the_docs_have_the_words_of_each_reason() {
    for words in Reason::WORDS {
        let docs = include_str!("../../../docs/slow-queries.md");
        assert!(docs.contains(words.to_str().unwrap()), "{words:?}");
    }
}
