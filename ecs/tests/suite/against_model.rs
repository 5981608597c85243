//! The seeded property test that drives the model.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::model::{Operation, run};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn spaces_agree_with_their_models(operations in prop::collection::vec(any::<Operation>(), 0..400)) {
        run(&operations);
    }
}
