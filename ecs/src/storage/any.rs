//! Type-erased components: [`AnyComponent`] is like a `Box<T>`, [`AnyRef`] like a `&T`, and [`AnyMut`] like a `&mut T`.
//!
//! Each of the three holds a [`ComponentType`] and a pointer. Their invariant is that the pointer points to an
//! initialised value of that type.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use ahash::HashSet;

use super::table::Table;
use crate::component::Component;
use crate::component::graft::{Change, Graft};
use crate::component::likeness::{Comparison, tells_apart};
use crate::component::reflection::{Member, Role};
use crate::component::walk::Job;
use crate::schema::ComponentType;
use crate::value::{Decoder, Sizes, Value, ValueError};

/// Heap memory for one value. Dropping it frees the memory, and does not drop the value.
struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

impl Allocation {
    fn new(layout: Layout) -> Self {
        if layout.size() == 0 {
            return Self { start: layout.dangling_ptr(), layout };
        }
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) });
        Self { start: start.unwrap_or_else(|| alloc::handle_alloc_error(layout)), layout }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.layout.size() != 0 {
            // SAFETY: `new` allocated it with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
        }
    }
}

/// One component whose type is known only at run time, on the heap and outside any space. Use it in a
/// [`Template`](crate::Template), or give it to [`Space::insert_any`](crate::Space::insert_any).
///
/// ```
/// # use spaces_ecs::{AnyComponent, Component, ComponentType, Value};
/// #[derive(Component, Default, serde::Serialize, serde::Deserialize)]
/// struct Health {
///     hp: u32,
///     undead: bool,
/// }
///
/// let hp = Value::from_fields([("hp", 25.into())]);
/// let health = AnyComponent::from_value(ComponentType::of::<Health>(), &hp)?;
/// assert_eq!(health.value()?.field("undead"), Some(&false.into()));
/// # Ok::<(), spaces_ecs::ValueError>(())
/// ```
pub struct AnyComponent {
    ty: ComponentType,
    memory: Allocation,
}

// SAFETY: it owns a component, and every component is `Send`.
unsafe impl Send for AnyComponent {}
// SAFETY: it owns a component, and every component is `Sync`.
unsafe impl Sync for AnyComponent {}

impl AnyComponent {
    /// Boxes a component, and erases its type.
    pub fn new<T: Component>(component: T) -> Self {
        const { assert!(!T::MANAGED, "only the library writes this component") };
        Self::managed(component)
    }

    /// Like [`Self::new`], but it also accepts the types that only the library may write, such as `Parent`.
    pub(crate) fn managed<T: Component>(component: T) -> Self {
        let memory = Allocation::new(Layout::new::<T>());
        // SAFETY: the memory is for a `T`.
        unsafe { memory.start.cast().write(component) };
        Self { ty: ComponentType::of::<T>(), memory }
    }

    /// Makes a component. Fields that `value` leaves out come from the type's `Default`, if it has one.
    pub fn from_value(ty: ComponentType, value: &Value) -> Result<Self, ValueError> {
        ty.check_writable()?;
        let descriptor = ty.descriptor();
        let Some(default) = descriptor.default else {
            return value.decode(&Value::None, |input| Self::decode(ty, input));
        };
        let memory = Allocation::new(descriptor.layout);
        // SAFETY: the memory is for one value of the type.
        unsafe { default(descriptor, memory.start.as_ptr(), 1) };
        let mut component = Self { ty, memory };
        if *value != Value::None {
            component.patch(value)?;
        }
        Ok(component)
    }

    /// Deserialises a component from the output of its own `Serialize`, which may come from another version of the program.
    #[cfg(feature = "replicate")]
    pub(crate) fn from_own_value(ty: ComponentType, value: &Value) -> Result<Self, ValueError> {
        Self::decode(ty, Decoder::of_own(value))
    }

    /// Reads a value of a storable type from the bytes that a save would hold of it.
    #[cfg(feature = "replicate")]
    pub(crate) fn unpack(
        ty: ComponentType,
        shape: &crate::codec::Shape,
        input: &mut crate::codec::Input,
    ) -> Option<Self> {
        let (descriptor, memory) = (ty.descriptor(), Allocation::new(ty.descriptor().layout));
        // SAFETY: the memory is for one value of the type, and counts as initialised only if one was made.
        let (made, _) = unsafe {
            (descriptor.stored.as_ref()?.unpack)(descriptor, memory.start.as_ptr(), 1, shape, input)
        };
        (made == 1).then(|| Self { ty, memory })
    }

    /// The default value of a type that another component requires. Panics if the type has no default.
    pub(crate) fn required(ty: ComponentType) -> Self {
        Self::from_value(ty, &Value::None).unwrap_or_else(|_| {
            panic!("{ty:?} is required by another type: mark it #[component(clone, default)]")
        })
    }

    /// Replaces the entity handles inside the component.
    #[cfg(feature = "replicate")]
    pub(crate) fn remap(
        &mut self,
        map: &mut crate::component::remap::Mapper<'_>,
    ) -> Result<(), ValueError> {
        self.view_mut().walk(Job::Replace(map))
    }

    /// Replaces the targets of a relation, and then removes those that are not alive, as a space would.
    #[cfg(any(feature = "prefab", feature = "replicate"))]
    pub(crate) fn retarget(
        &mut self,
        mut map: impl FnMut(crate::entity::Entity) -> crate::entity::Entity,
        mut is_alive: impl FnMut(crate::entity::Entity) -> bool,
    ) -> Result<(), ValueError> {
        self.view_mut().walk(Job::Replace(&mut map))?;
        self.view_mut().walk(Job::Prune(&mut is_alive))
    }

    fn decode(ty: ComponentType, input: Decoder<'_>) -> Result<Self, ValueError> {
        let decode = ty.descriptor().decode.ok_or_else(|| lacks(ty, "Deserialize"))?;
        let memory = Allocation::new(ty.descriptor().layout);
        // SAFETY: the memory is for one value of the type.
        unsafe { decode(ty.descriptor(), memory.start.as_ptr(), input) }?;
        Ok(Self { ty, memory })
    }

    /// The component's type.
    pub fn ty(&self) -> ComponentType {
        self.ty
    }

    /// The component, if it is a `T`.
    pub fn downcast_ref<T: Component>(&self) -> Option<&T> {
        // SAFETY: it holds an initialised value of its type.
        (self.ty == ComponentType::of::<T>()).then(|| unsafe { &*self.as_ptr().cast() })
    }

    /// The component itself, if it is a `T`.
    #[cfg(feature = "replicate")]
    pub(crate) fn downcast<T: Component>(self) -> Result<T, Self> {
        if self.ty != ComponentType::of::<T>() {
            return Err(self);
        }
        let mut value = std::mem::MaybeUninit::<T>::uninit();
        // SAFETY: the memory is for a value of the type, which the move initialises.
        unsafe {
            self.move_to(value.as_mut_ptr().cast());
            Ok(value.assume_init())
        }
    }

    /// The component's data.
    pub fn value(&self) -> Result<Value, ValueError> {
        self.view().value()
    }

    /// Changes the fields that `value` names, as [`Space::patch`](crate::Space::patch) does.
    pub fn patch(&mut self, value: &Value) -> Result<(), ValueError> {
        self.view_mut().patch(value, Skipped::MayReset)
    }

    /// A copy, if the type is `Clone`.
    pub fn try_clone(&self) -> Option<Self> {
        self.view().try_clone()
    }

    /// Moves a value from other memory into a new allocation, like `ptr::read`.
    ///
    /// # Safety
    /// `from` points to a value of the type, which is not used again.
    pub(crate) unsafe fn read(ty: ComponentType, from: *const u8) -> Self {
        let memory = Allocation::new(ty.descriptor().layout);
        // SAFETY: the caller's contract, and the memory is new.
        unsafe { from.copy_to_nonoverlapping(memory.start.as_ptr(), memory.layout.size()) };
        Self { ty, memory }
    }

    /// Writes `count` clones of the component to consecutive memory. Panics unless the type is `Clone`.
    ///
    /// # Safety
    /// `to` is uninitialised memory for that many values of the type, and `count` is not 0.
    pub(super) unsafe fn fill(&self, to: *mut u8, count: usize) {
        let (descriptor, size) = (self.ty.descriptor(), self.memory.layout.size());
        let clone = descriptor.clone.expect("the type is Clone");
        // SAFETY: the caller's contract.
        unsafe { clone(descriptor, self.as_ptr(), to, 1) };
        // Each step clones a block of the values that are already written. So there are only a few calls, and the block is
        // small enough to stay in the CPU cache.
        let (mut done, longest) = (1, (8192 / size.max(1)).max(1));
        while done < count {
            let step = done.min(longest).min(count - done);
            // SAFETY: the first `step` values are written, and the `step` cells from `done` on are not.
            unsafe { clone(descriptor, to, to.add(done * size), step) };
            done += step;
        }
    }

    /// Fails if `given` has a field that this component lacks. The check is needed for a struct with
    /// `#[serde(flatten)]`, whose `Deserialize` ignores unknown fields.
    fn reject_unknown_fields(&self, given: &Value, base: &Value) -> Result<(), ValueError> {
        if base.fields().is_empty() || self.ty.field_names().is_some() {
            return Ok(());
        }
        let own = self.value()?;
        let names = || own.fields().iter().map(|(name, _)| &**name);
        let known: HashSet<&str> = names().collect();
        match given
            .fields()
            .iter()
            .find(|(name, value)| *value != Value::None && !known.contains(&**name))
        {
            Some((name, _)) => Err(ValueError::unknown("field", name, names()).within(name)),
            None => Ok(()),
        }
    }

    pub(crate) fn as_ptr(&self) -> *const u8 {
        self.memory.start.as_ptr()
    }

    /// Forgets the value without dropping it, so that the caller can move its bytes out. The result owns the memory, and
    /// frees it when dropped.
    pub(crate) fn into_memory(self) -> impl Sized {
        // SAFETY: `self` is not used again, nor dropped.
        unsafe { std::ptr::read(&ManuallyDrop::new(self).memory) }
    }

    /// Moves the value into other memory.
    ///
    /// # Safety
    /// `to` is uninitialised memory for a value of the type.
    pub(super) unsafe fn move_to(self, to: *mut u8) {
        let this = ManuallyDrop::new(self);
        // SAFETY: the caller's contract. `this` is not used again, nor dropped.
        unsafe {
            let memory = std::ptr::read(&this.memory);
            memory.start.as_ptr().copy_to_nonoverlapping(to, memory.layout.size());
        }
    }

    pub(crate) fn view(&self) -> AnyRef<'_> {
        AnyRef { ty: self.ty, start: self.as_ptr(), borrow: PhantomData }
    }

    fn view_mut(&mut self) -> AnyMut<'_> {
        AnyMut { ty: self.ty, start: self.memory.start.as_ptr(), borrow: PhantomData }
    }
}

impl Drop for AnyComponent {
    fn drop(&mut self) {
        let descriptor = self.ty.descriptor();
        if let Some(drop) = descriptor.drop {
            // SAFETY: the value is initialised, and is not used again.
            unsafe { drop(descriptor, self.memory.start.as_ptr(), 1) };
        }
    }
}

impl fmt::Debug for AnyComponent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ty.fmt(f)
    }
}

/// A shared reference to a component whose type is known only at run time.
#[derive(Clone, Copy)]
pub(crate) struct AnyRef<'a> {
    ty: ComponentType,
    start: *const u8,
    borrow: PhantomData<&'a ()>,
}

impl AnyRef<'_> {
    /// # Safety
    /// `start` points to a value of the type, which nothing changes while the result lives.
    pub(super) unsafe fn new(ty: ComponentType, start: *const u8) -> Self {
        Self { ty, start, borrow: PhantomData }
    }

    pub(crate) fn as_ptr(self) -> *const u8 {
        self.start
    }

    /// A copy, if the type is `Clone`.
    pub(crate) fn try_clone(self) -> Option<AnyComponent> {
        let descriptor = self.ty.descriptor();
        let (clone, memory) = (descriptor.clone?, Allocation::new(descriptor.layout));
        // SAFETY: from a value of the type, to new memory for one.
        unsafe { clone(descriptor, self.start, memory.start.as_ptr(), 1) };
        Some(AnyComponent { ty: self.ty, memory })
    }

    pub(crate) fn value(self) -> Result<Value, ValueError> {
        match self.ty.descriptor().encode {
            // SAFETY: it points to a value of the type.
            Some(encode) => unsafe { encode(self.ty.descriptor(), self.start) },
            None if self.ty.descriptor().layout.size() == 0 => Ok(Value::None),
            None => Err(lacks(self.ty, "Serialize")),
        }
    }

    /// Serialises the component into `flat`. Returns false if the component cannot be written as a `FlatValue`.
    #[cfg(feature = "replicate")]
    #[inline]
    pub(crate) fn flatten(self, flat: &mut crate::codec::FlatValue) -> bool {
        // SAFETY: it points to a value of the type.
        self.ty.descriptor().flatten.is_some_and(|flatten| unsafe { flatten(self.start, flat) })
    }

    /// If the type was defined at run time, as through the C API, and its only field is an integer, returns that integer.
    pub(crate) fn only_integer(self) -> Option<i64> {
        let field = self.ty.descriptor().run_time?.only_integer()?;
        // SAFETY: when the type was defined, the field was checked to lie within the value.
        let bytes = unsafe { std::slice::from_raw_parts(self.start.add(field.offset), field.size) };
        let is_signed = *field.numbers.start() < 0;
        Some(match (bytes, is_signed) {
            (&[a], true) => i8::from_ne_bytes([a]).into(),
            (&[a], false) => a.into(),
            (&[a, b], true) => i16::from_ne_bytes([a, b]).into(),
            (&[a, b], false) => u16::from_ne_bytes([a, b]).into(),
            (&[a, b, c, d], true) => i32::from_ne_bytes([a, b, c, d]).into(),
            (&[a, b, c, d], false) => u32::from_ne_bytes([a, b, c, d]).into(),
            _ => i64::from_ne_bytes(bytes.try_into().ok()?),
        })
    }

    /// The field at a position that [`ComponentType::member`] gave.
    #[inline]
    pub(crate) fn member(self, position: usize) -> Result<Value, ValueError> {
        let member = &self.ty.descriptor().members[position];
        let read = member.read.as_ref().ok_or_else(|| lacks(self.ty, "Serialize"))?;
        // SAFETY: the member belongs to this value's type, so the struct that holds it lies within the value.
        read(unsafe { &*member.owner(self.start.cast_mut()) })
    }
}

/// What a write through serde does if it would reset the fields that are marked `#[serde(skip)]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Skipped {
    /// The write fails.
    MustKeep,
    /// The fields are reset. That suits an assignment of the whole value, or a value that has just been created.
    MayReset,
}

/// A mutable reference to a component whose type is known only at run time.
pub(crate) struct AnyMut<'a> {
    ty: ComponentType,
    start: *mut u8,
    borrow: PhantomData<&'a mut ()>,
}

impl AnyMut<'_> {
    /// # Safety
    /// `start` points to a value of the type, which nothing else uses while the result lives.
    pub(super) unsafe fn new(ty: ComponentType, start: *mut u8) -> Self {
        Self { ty, start, borrow: PhantomData }
    }

    pub(crate) fn view(&self) -> AnyRef<'_> {
        AnyRef { ty: self.ty, start: self.start, borrow: PhantomData }
    }

    /// Assigns to the field at a position that [`ComponentType::member`] gave.
    #[inline]
    pub(crate) fn set_member(&mut self, position: usize, value: &Value) -> Result<(), ValueError> {
        self.ty.check_writable()?;
        let member = &self.ty.descriptor().members[position];
        let write = member.write.as_ref().ok_or_else(|| lacks(self.ty, "Deserialize"))?;
        // SAFETY: the member is of this value's type, and the value is borrowed exclusively.
        let owner = unsafe { &mut *member.owner(self.start) };
        value.decode(&Value::None, |input| write(owner, input)).map_err(|error| match member.role {
            Role::Plain(name) => error.within(name),
            _ => error,
        })
    }

    /// Visits each entity handle inside the component, and applies `job` to it.
    #[inline]
    pub(crate) fn walk(&mut self, job: Job<'_>) -> Result<(), ValueError> {
        // SAFETY: one value of the type, borrowed exclusively.
        unsafe { self.ty.descriptor().walk(self.start, 1, job) }
    }

    /// Changes the fields that `value` names.
    pub(crate) fn patch(&mut self, value: &Value, skipped: Skipped) -> Result<(), ValueError> {
        if value.is_blank() {
            return Ok(());
        }
        let current = self.view().value()?;
        self.rebuild(value, &current, Some(&current), skipped)
    }

    /// Updates the component from `value`, taking the fields that `value` leaves out from `base`. An error changes
    /// nothing.
    ///
    /// serde can only create new values. So this deserialises a whole new component, and then moves the fields that
    /// differ into this one, which keeps the fields that serde skips. `current` is this component in serialised form.
    /// It is deserialised too, as a *twin*, which shows the fields that differ only because they do not survive a round
    /// trip through serde.
    pub(crate) fn rebuild(
        &mut self,
        value: &Value,
        base: &Value,
        current: Option<&Value>,
        skipped: Skipped,
    ) -> Result<(), ValueError> {
        self.ty.check_writable()?;
        let (ty, descriptor) = (self.ty, self.ty.descriptor());
        let mut new = value.decode(base, |input| AnyComponent::decode(ty, input))?;
        new.reject_unknown_fields(value, base)?;
        let Some((cast, outline)) = descriptor.graft else {
            // A struct from C may have bytes that belong to no declared field, and those must stay as they are.
            match descriptor.run_time.filter(|ty| !ty.is_native) {
                // SAFETY: two different values of the type, and this one is borrowed exclusively.
                Some(foreign) => unsafe { foreign.copy_fields(new.as_ptr(), self.start) }?,
                None => self.swap(&mut new),
            }
            return Ok(());
        };
        let sizes = Sizes::default();
        let twin = current.and_then(|current| {
            AnyComponent::decode(ty, Decoder::of_own(current).measuring(&sizes)).ok()
        });
        // SAFETY: the cast is to the type of these three different values, which nothing else borrows.
        let (old, fresh, twin) = unsafe {
            let twin = twin.as_ref().map(|twin| &*cast(twin.memory.start.as_ptr()));
            (&mut *cast(self.start), &mut *cast(new.memory.start.as_ptr()), twin)
        };
        let change = Change { twin, sizes: &sizes, given: Some(value) };
        let mut graft = Graft::plan(old, fresh, (outline, &descriptor.members), &change);
        if skipped == Skipped::MustKeep {
            let is_lossless = |grafted: &dyn Any| {
                let Some((twin, current)) = twin.zip(current) else { return true };
                let is_reliable = |are_alike: Comparison| {
                    let other = AnyComponent::decode(ty, Decoder::of_own(current));
                    other.is_ok_and(|other| {
                        // SAFETY: the cast is to the type of this value, which nothing else borrows.
                        are_alike(twin, unsafe { &*cast(other.memory.start.as_ptr()) })
                    })
                };
                !tells_apart(descriptor.likeness, (grafted, twin), is_reliable)
            };
            graft.check(is_lossless, "write the whole field that holds it")?;
        }
        graft.apply();
        Ok(())
    }

    /// Exchanges the two values. Panics unless the types are the same.
    pub(crate) fn swap(&mut self, other: &mut AnyComponent) {
        assert!(self.ty == other.ty);
        let (other, size) = (other.memory.start.as_ptr(), other.memory.layout.size());
        // SAFETY: two different values of one type, both borrowed exclusively.
        unsafe { std::ptr::swap_nonoverlapping(self.start, other, size) };
    }
}

impl Table {
    /// Appends a component to a *list*: a table with one column, which holds a resource or events. Panics unless the list
    /// has the component's type.
    pub(crate) fn push_any(&mut self, value: AnyComponent) {
        let row = self.len();
        assert!(self.list_type() == value.ty());
        self.reserve(1);
        self.stamp_new(row..row + 1, 0);
        // SAFETY: there is room. A list's row consists of the value, its ticks and an index, and all are written.
        unsafe {
            value.move_to(self.cell(self.archetype().columns[0].lane, row));
            self.index_lane().add(row).write(0);
            self.set_len(row + 1);
        }
    }

    /// Removes and returns the last value of a [list](Self::push_any).
    pub(crate) fn pop_any(&mut self) -> Option<AnyComponent> {
        let (ty, row) = (self.list_type(), self.len().checked_sub(1)?);
        // SAFETY: the row is initialised, and the table's length now excludes it, so it is not dropped again.
        let value = unsafe {
            self.set_len(row);
            AnyComponent::read(ty, self.cell(self.archetype().columns[0].lane, row))
        };
        self.poison(row..row + 1);
        Some(value)
    }
}

impl ComponentType {
    /// Whether the type is `Clone`, which it must be in a [`Template`](crate::Template).
    pub fn is_clone(self) -> bool {
        self.descriptor().clone.is_some()
    }

    #[inline]
    pub(crate) fn check_writable(self) -> Result<(), ValueError> {
        if self.descriptor().managed {
            return Err(ValueError::new("only the library writes this component"));
        }
        Ok(())
    }

    /// The field names that the type's `Deserialize` accepts, if it is a struct with named fields.
    pub(crate) fn field_names(self) -> Option<&'static [&'static str]> {
        // Our decoder rejects an unknown field with an error that lists the known ones. No field is named "\0".
        let ask = || {
            let unknown = Value::from_fields([("\0", Value::None)]);
            AnyComponent::decode(self, Decoder::new(&unknown, &Value::None)).err()?.known_fields()
        };
        *self.descriptor().field_names.get_or_init(ask)
    }

    /// The position of a field that can be read and assigned by itself.
    pub(crate) fn member(self, name: &str) -> Option<usize> {
        let has_name = |member: &Member| matches!(member.role, Role::Plain(own) if own == name);
        // A type without `Deserialize` has not opted in to access by name.
        self.descriptor().decode?;
        self.descriptor()
            .members
            .iter()
            .position(|member| has_name(member) && member.read.is_some())
    }
}

#[cold]
fn lacks(ty: ComponentType, missing: &str) -> ValueError {
    ValueError::new(format_args!("derive {missing} for {} to use it by name", ty.name()))
}

impl Table {
    /// A row's component of this type, if it has one.
    pub(super) fn any_in_row(&self, ty: ComponentType, row: usize) -> Option<AnyRef<'_>> {
        let value = self.value(ty, ty.is_sparse(), row)?;
        // SAFETY: an initialised value of the type, borrowed with the table.
        Some(unsafe { AnyRef::new(ty, value) })
    }

    /// The first value of a list.
    pub(crate) fn first_any(&self, ty: ComponentType) -> Option<AnyRef<'_>> {
        let value = self.value(ty, false, 0)?;
        // SAFETY: an initialised value of the type, borrowed with the table.
        Some(unsafe { AnyRef::new(ty, value) })
    }
}
