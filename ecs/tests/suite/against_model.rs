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

#[cfg(feature = "save")]
#[test]
fn relations_required_components_and_disabling_agree_with_their_model() {
    use spaces_ecs::rand::RngExt;

    let mut dice = spaces_ecs::Random::new(1);
    for _ in 0..60 {
        crate::model::rules::run(&Vec::from_iter((0..200).map(|_| dice.random())));
    }
}
