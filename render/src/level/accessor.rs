//! Reading numbers from buffers.
//!
//! An accessor is checked against its buffer when it is opened. It then reads single elements in
//! place, without copying, because many meshes may each use a small part of one large accessor.

use glam::{Mat4, Vec4};
use gltf::json::accessor::{ComponentType, Type};
use gltf::json::{self, Index};

use super::document::{item, known};
use super::error::{Fault, refuse};
use super::source::{Source, slice};

pub(super) struct Accessor<'a> {
    pub(super) count: usize,
    /// The number of components in an element.
    width: usize,
    normalized: bool,
    /// The elements in the buffer view. If this is `None`, they are all zero.
    dense: Option<Array<'a>>,
    /// Ascending indices, and the elements that replace the dense elements at those indices.
    sparse: Option<(Array<'a>, Array<'a>)>,
    /// If the elements came from a decoder: all their components, and the integer that stands for 1.0 in a normalised
    /// accessor.
    decoded: Option<(Vec<f32>, f32)>,
}

/// Elements that all lie within `bytes`.
struct Array<'a> {
    bytes: &'a [u8],
    count: usize,
    stride: usize,
    number: ComponentType,
    width: usize,
}

impl<'a> Accessor<'a> {
    /// Opens an accessor whose elements must be of one of these `types`.
    pub(super) fn open(
        source: &'a Source<'_>,
        index: Index<json::Accessor>,
        types: &[Type],
    ) -> Result<Self, Fault> {
        let accessor = item(&source.document.accessors, index, "accessor")?;
        Self::check(source, accessor, types)
            .map_err(|fault| fault.within(format_args!("accessor {index}")))
    }

    fn check(
        source: &'a Source<'_>,
        accessor: &json::Accessor,
        types: &[Type],
    ) -> Result<Self, Fault> {
        let (number, kind) =
            (known(&accessor.component_type, "componentType")?.0, known(&accessor.type_, "type")?);
        if !types.contains(&kind) {
            refuse!("it holds {kind:?} where {:?} is needed", types[0]);
        }
        let array = |view, offset: u64, count: u64, number: ComponentType, width: usize| {
            let (bytes, stride) = source.view(view)?;
            let size = number.size() * width;
            let stride = stride.unwrap_or(size);
            let length = count
                .checked_sub(1)
                .map_or(0, |last| last.saturating_mul(stride as u64).saturating_add(size as u64));
            match slice(bytes, offset, length) {
                Some(bytes) => Ok(Array { bytes, count: count as usize, stride, number, width }),
                None => refuse!("its {count} elements reach past the end of buffer view {view}"),
            }
        };
        let (offset, width) =
            (accessor.byte_offset.map_or(0, |offset| offset.0), kind.multiplicity());
        let dense =
            accessor.buffer_view.map(|view| array(view, offset, accessor.count.0, number, width));
        let sparse = accessor.sparse.as_ref().map(
            |json::accessor::sparse::Sparse { count, indices, values, .. }| {
                let index = known(&indices.component_type, "sparse componentType")?.0;
                Ok((
                    array(indices.buffer_view, indices.byte_offset.0, count.0, index, 1)?,
                    array(values.buffer_view, values.byte_offset.0, count.0, number, width)?,
                ))
            },
        );
        let count = usize::try_from(accessor.count.0).unwrap_or(usize::MAX);
        Ok(Self {
            count,
            width,
            normalized: accessor.normalized,
            dense: dense.transpose()?,
            sparse: sparse.transpose()?,
            decoded: None,
        })
    }

    /// Makes an accessor from the numbers that `decode` returns, if it returns any. The argument of
    /// `decode` is the number of components in an element.
    #[cfg(feature = "draco")]
    pub(super) fn decoded(
        accessor: &json::Accessor,
        decode: impl FnOnce(usize) -> Option<Vec<f32>>,
    ) -> Result<Option<Self>, Fault> {
        let width = known(&accessor.type_, "type")?.multiplicity().min(4);
        let full = full(known(&accessor.component_type, "componentType")?.0) as f32;
        Ok(decode(width).map(|numbers| Self {
            count: numbers.len() / width,
            width,
            normalized: accessor.normalized,
            dense: None,
            sparse: None,
            decoded: Some((numbers, full)),
        }))
    }

    /// The matrix at `index`, which must be below `count`.
    pub(super) fn matrix(&self, index: usize) -> Mat4 {
        self.locate(index).map_or(Mat4::ZERO, |(array, index)| {
            Mat4::from_cols_array(&std::array::from_fn(|lane| array.number(index, lane) as f32))
        })
    }

    /// The element at `index`, which must be below `count`. Missing components are taken from (0,
    /// 0, 0, 1).
    pub(super) fn vector(&self, index: usize) -> Vec4 {
        let (mut vector, width) = (if self.width < 4 { Vec4::W } else { Vec4::ZERO }, self.width);
        let scaled = |value: f64, full: f64| if self.normalized { (value / full).max(-1.0) } else { value } as f32;
        if let Some((numbers, full)) = &self.decoded {
            (0..width).for_each(|lane| {
                vector[lane] = scaled(numbers[index * width + lane].into(), (*full).into())
            });
        } else if let Some((array, index)) = self.locate(index) {
            (0..array.width).for_each(|lane| {
                vector[lane] = scaled(array.number(index, lane), full(array.number))
            });
        }
        vector
    }

    /// The element at `index`, which must be below `count`, as an integer.
    pub(super) fn integer(&self, index: usize) -> u32 {
        self.locate(index).map_or(0, |(array, index)| array.number(index, 0) as u32)
    }

    fn locate(&self, index: usize) -> Option<(&Array<'a>, usize)> {
        if let Some((indices, values)) = &self.sparse {
            let (mut low, mut high) = (0, indices.count);
            while low < high {
                let middle = low.midpoint(high);
                match (indices.number(middle, 0) as usize).cmp(&index) {
                    std::cmp::Ordering::Less => low = middle + 1,
                    std::cmp::Ordering::Greater => high = middle,
                    std::cmp::Ordering::Equal => return Some((values, middle)),
                }
            }
        }
        Some((self.dense.as_ref()?, index))
    }
}

impl Array<'_> {
    fn number(&self, index: usize, lane: usize) -> f64 {
        let at = &self.bytes[index * self.stride + lane * self.number.size()..];
        match self.number {
            ComponentType::I8 => at[0].cast_signed().into(),
            ComponentType::U8 => at[0].into(),
            ComponentType::I16 => i16::from_le_bytes([at[0], at[1]]).into(),
            ComponentType::U16 => u16::from_le_bytes([at[0], at[1]]).into(),
            ComponentType::U32 => u32::from_le_bytes([at[0], at[1], at[2], at[3]]).into(),
            ComponentType::F32 => f32::from_le_bytes([at[0], at[1], at[2], at[3]]).into(),
        }
    }
}

/// The value of this component type that stands for 1.0 in a normalised accessor, such as 255 for `U8`.
fn full(number: ComponentType) -> f64 {
    match number {
        ComponentType::I8 => i8::MAX.into(),
        ComponentType::U8 => u8::MAX.into(),
        ComponentType::I16 => i16::MAX.into(),
        ComponentType::U16 => u16::MAX.into(),
        ComponentType::U32 => u32::MAX.into(),
        ComponentType::F32 => 1.0,
    }
}
