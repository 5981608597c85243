//! Tests that values with all the common serde attributes either survive a round trip or are
//! rejected.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::net::IpAddr;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{Input, Kind, Packer, Result, Shape, put, unpack};

/// The blocks of a column: each one's written shape, number of values and bytes.
type Blocks = Vec<(Vec<u8>, usize, Vec<u8>)>;

fn encode<T: Serialize + DeserializeOwned>(mut values: &[T]) -> Result<Blocks> {
    let (mut packer, mut blocks) = (Packer::default(), Blocks::new());
    while !values.is_empty() {
        let (mut shape, mut bytes) = (Vec::new(), Vec::new());
        match packer.pack(
            &mut bytes,
            values.len(),
            |i| &values[i],
            Some(super::Check { decode: |d| T::deserialize(d), same: &|_, _| true }),
        )? {
            0 => packer = Packer::default(),
            count => {
                packer.shape.write(&mut shape);
                blocks.push((shape, count, bytes));
                values = &values[count..];
            }
        }
    }
    Ok(blocks)
}

fn decode<T: DeserializeOwned>(blocks: &Blocks) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for (shape, count, bytes) in blocks {
        let (shape, mut input) = (Shape::read(&mut Input::new(shape), 2)?, Input::new(bytes));
        unpack(&shape, &mut input, *count, |value| values.push(value))?;
        input.finish()?;
    }
    Ok(values)
}

#[track_caller]
fn survives<T: Serialize + DeserializeOwned + PartialEq + Debug>(values: &[T]) {
    // The encoder builds its description of the type from the values in order, so try several first values.
    for start in 0..values.len().min(8) {
        let blocks = encode(&values[start..]).unwrap();
        assert_eq!(decode::<T>(&blocks).unwrap(), values[start..]);
        assert_eq!(decode::<IgnoredAny>(&blocks).unwrap().len(), values.len() - start);
    }
}

#[track_caller]
fn refused<T: Serialize + DeserializeOwned>(values: &[T], cause: &str) {
    let error = encode(values).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

fn becomes<Old: Serialize + DeserializeOwned, New: DeserializeOwned>(old: Old) -> Result<New> {
    Ok(decode(&encode(&[old])?)?.remove(0))
}

macro_rules! data {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)*};
}

data! {
    struct Point { x: f32, y: f32 }
    struct Marker;
    struct Empty {}
    struct Wrapper(u32);
    enum State { Idle, Walk(f32), Jump(u8, u8), Chase { speed: f32, at: Option<Point> } }
    enum Tree { Leaf(i64), Branch(Vec<Tree>) }
    struct List(Option<Box<List>>);
}

fn states() -> Vec<State> {
    let chase = |at| State::Chase { speed: 2.0, at };
    let seen = chase(Some(Point { x: 1.0, y: 2.0 }));
    vec![State::Walk(1.5), chase(None), State::Idle, seen, State::Jump(1, 2), State::Idle]
}

#[test]
fn plain_types_survive() {
    survives(&[(true, 1_u8, -2_i8, 300_u16, -300_i16, u32::MAX, i32::MIN, u64::MAX, i64::MIN)]);
    survives(&[(u128::MAX, i128::MIN, 0.1_f32, 0.1_f64, 'é', "text".to_owned())]);
    survives(&[(Marker, Empty {}, (), [0_u8; 0], Wrapper(7), Some(()), vec![(); 3])]);
    survives(&[None, Some(None), Some(Some(1))]);
    survives(&[vec![], vec![vec![]], vec![vec![1.0; 300]]]);
    survives(&[[[0.5_f64; 32]; 4]; 3]);
    survives(&[std::ffi::CString::new("bytes").unwrap()]);
    survives(&["127.0.0.1".parse::<IpAddr>().unwrap()]);
    survives(&states());
    survives(&[(0..200).map(|i| ((i, i), states())).collect::<HashMap<_, _>>()]);
    survives(&[Tree::Leaf(1), Tree::Branch(vec![Tree::Branch(vec![]), Tree::Leaf(2)])]);
}

#[test]
fn plain_types_are_as_small_as_postcard_makes_them() {
    let values: Vec<_> = (0..5000_u32).map(|i| (Point { x: 1.0, y: 2.0 }, i * i, true)).collect();
    let mut expected = Vec::new();
    values.iter().for_each(|value| put(&mut expected, value));
    let blocks = encode(&values).unwrap();
    assert!(blocks.len() > 1);
    assert_eq!(blocks.into_iter().flat_map(|block| block.2).collect::<Vec<_>>(), expected);
}

#[test]
fn long_columns_of_flat_values_follow_the_same_rules_as_short_ones() {
    data! {
        struct Swapped { y: f32, x: f32 }
        #[serde(untagged)]
        enum Number { Int(u32), Float(f32) }
    }
    let flat =
        |i: u32| (Wrapper(i * i), -(i as i16), i as u8, i % 2 == 1, Marker, f64::from(i), [i; 20]);
    survives(&(0..600).map(flat).collect::<Vec<_>>());
    let mut numbers = vec![Number::Int(7); 600];
    numbers[300] = Number::Float(0.5);
    survives(&numbers);
    // The sizes range from well under the fast path's limit to well over it.
    survives(&(0..200).map(|i| [1_u64 << (i % 64); 32]).collect::<Vec<_>>());

    let points = encode(&vec![Point { x: 1.0, y: 2.0 }; 600]).unwrap();
    assert_eq!(decode::<Swapped>(&points).unwrap(), vec![Swapped { x: 1.0, y: 2.0 }; 600]);
    assert_eq!(
        decode::<(f64, f32)>(&encode(&[(1_f32, 2_f32); 600]).unwrap()).unwrap(),
        [(1.0, 2.0); 600]
    );
}

#[test]
fn attributes_survive() {
    data! {
        #[serde(rename_all = "camelCase")]
        struct Sparse {
            #[serde(skip)]
            cache: u32,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            some_items: Vec<u8>,
            #[serde(skip_serializing_if = "Option::is_none", alias = "a")]
            b: Option<i32>,
        }
        struct Flattened { id: u8, #[serde(flatten)] point: Point, state: State, #[serde(flatten)] rest: BTreeMap<String, State> }
        #[serde(untagged)]
        enum Untagged { Nothing, Text(String), Pair(u8, u8), Triple(u8, u8, u8), At(Point), Named { name: String } }
        #[serde(tag = "type")]
        enum Internal { A, B { x: u8 }, C { x: String, state: State }, D(Point) }
        #[serde(tag = "t", content = "c")]
        enum Adjacent { A, B(u8), C { x: f32 }, D(u8, State) }
    }
    let point = || Point { x: 1.0, y: 2.0 };
    let sparse = |some_items, b| Sparse { cache: 0, some_items, b };
    survives(&[sparse(vec![1], Some(1)), sparse(vec![], None), sparse(vec![], Some(2))]);
    let flattened = |state: State| {
        let rest = [("extra".to_owned(), state.clone())].into();
        Flattened { id: 1, point: point(), state, rest }
    };
    survives(&states().into_iter().map(flattened).collect::<Vec<_>>());
    let untagged = [
        Untagged::Pair(1, 2),
        Untagged::At(point()),
        Untagged::Named { name: "n".into() },
        Untagged::Triple(1, 2, 3),
        Untagged::Nothing,
        Untagged::Text("t".into()),
    ];
    survives(&untagged);
    survives(&[untagged]);
    let c = Internal::C { x: "x".into(), state: State::Jump(1, 2) };
    survives(&[Internal::B { x: 1 }, Internal::A, c, Internal::D(point())]);
    survives(&[Adjacent::B(1), Adjacent::A, Adjacent::C { x: 1.0 }, Adjacent::D(1, State::Idle)]);
    survives(&[serde_json::json!({"a": [1, -2, 0.5, null, {"b": "c"}]}), serde_json::json!(true)]);
}

#[test]
fn a_late_change_of_form_starts_a_new_shape() {
    data! {
        #[serde(untagged)]
        enum Either { A { a: u8 }, B { b: u8 } }
    }
    let mut values = vec![Either::A { a: 1 }; 40_000];
    values.extend([Either::B { b: 2 }, Either::A { a: 3 }]);
    assert_eq!(decode::<Either>(&encode(&values).unwrap()).unwrap(), values);
}

#[test]
fn what_cannot_be_read_is_not_written() {
    data! {
        struct Unwritten { #[serde(skip_serializing)] a: u8, b: u8 }
        struct Lopsided { #[serde(rename(serialize = "out"))] a: u8 }
        struct NoDefault {
            #[serde(skip_serializing_if = "Option::is_none")] a: Option<u8>,
            #[serde(skip_serializing_if = "Vec::is_empty")] b: Vec<u8>,
        }
        #[serde(untagged)]
        enum Ambiguous { Float(f32), Int(u32) }
        struct Big { n: u128 }
        struct FlatBig { #[serde(flatten)] big: Big }
    }
    refused(&[Unwritten { a: 1, b: 2 }], "`a` is not stored");
    refused(&[Lopsided { a: 1 }], "`a` is not stored");
    let rows = [(Some(1), vec![1]), (None, vec![1]), (Some(1), vec![])];
    refused(&rows.map(|(a, b)| NoDefault { a, b }), "`b` is not stored");
    refused(&[Ambiguous::Float(1.0), Ambiguous::Int(3)], "a different one");
    refused(&[FlatBig { big: Big { n: 1 } }], "cannot read what it writes");
}

#[test]
fn depth_is_limited() {
    let list = |len| (0..len).fold(List(None), |next, _| List(Some(Box::new(next))));
    survives(&[list(127)]);
    refused(&[list(128)], "more than 128 deep");
    assert!(becomes::<_, List>(1).is_err());
    // Options within options, a hundred thousand deep.
    let deep = [Kind::Option as u8, 0, 0, 0, 1].repeat(100_000);
    assert!(Shape::read(&mut Input::new(&deep), 2).unwrap_err().to_string().contains("128 deep"));
}

#[test]
fn fields_and_variants_are_matched_by_name() {
    data! {
        struct Old { hp: u8, gone: Vec<State>, speed: f32, target: u32, state: State }
        struct New {
            state: NewState,
            #[serde(alias = "speed")] pace: f64,
            #[serde(default)] added: u8,
            hp: Wrapper,
            target: Option<u32>,
        }
        enum NewState { Sleep, #[serde(alias = "Jump")] Leap(u8, u8), Idle { #[serde(default)] since: u8 } }
        struct Swapped { y: f32, x: f32 }
        struct Grown { #[serde(default)] level: u8 }
    }
    let old = Old { hp: 3, gone: states(), speed: 0.5, target: 9, state: State::Jump(1, 2) };
    let state = NewState::Leap(1, 2);
    let new = New { state, pace: 0.5, added: 0, hp: Wrapper(3), target: Some(9) };
    assert_eq!(becomes::<_, New>(old).unwrap(), new);
    assert_eq!(becomes::<_, NewState>(State::Idle).unwrap(), NewState::Idle { since: 0 });
    let point = Point { x: 1.0, y: 2.0 };
    assert_eq!(becomes::<_, Swapped>(point.clone()).unwrap(), Swapped { x: 1.0, y: 2.0 });
    assert_eq!(becomes::<_, Marker>(point).unwrap(), Marker);
    assert_eq!(becomes::<_, Grown>(Marker).unwrap(), Grown { level: 0 });

    assert!(becomes::<_, NewState>(State::Walk(1.0)).unwrap_err().to_string().contains("`Walk`"));
    assert!(becomes::<_, u8>(300).is_err());
    assert!(becomes::<_, (u8, u8)>((1, 2, 3)).is_err());
}
