// Spaces: an entity component system for many separate worlds. cbindgen makes this file from capi/src.
//
// Errors. A function that can fail returns an sp_status, and sp_error_message says why it failed. A failed
// call has changed nothing, unless the status is SP_PROBLEMS, SP_PANIC or that of your own callback. A null
// pointer, a handle that is dead or of another space, a wrong size and a call at the wrong time are errors.
// What cannot be checked is that a pointer which is not null leads to as much memory as you say it does.
//
// Ownership. Spaces, queries, schedules and batchers are handles, which you destroy. Zero is never a valid
// handle. The library copies whatever else you pass in before the call returns, apart from `user` pointers.
// You free none of its memory. Text is UTF-8 and ends with a zero byte.
//
// Lists. A function with `out`, `capacity` and `count` writes up to `capacity` items, and sets `*count` to how
// many there are, which may be more. `out` may be null if `capacity` is 0.
//
// Threads. Any thread may call any function. One space may be read by many threads or changed by one; a
// call that would break this fails with SP_BUSY. A query that writes or filters by changes counts as changing
// it, and so does reading events, since the space remembers them.
// Systems, hooks, and copy and drop functions run on any thread, several
// at once, so their `user` data must allow for that. A callback must return: it may not throw or longjmp.
//
// Versions. A program works with any later library that has the same SP_ABI_VERSION. A struct that starts
// with `struct_size` may gain fields at its end: zero it, and set that field to its sizeof.

#ifndef SPACES_H
#define SPACES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Changes only if a program would have to be compiled again.
#define SP_ABI_VERSION 1

// Changes and removals are recorded, for 16 bytes an entity.
#define SP_TRACKED 1

// Adding or removing it moves no row. Queries hand it out in chunks of at most 64 rows.
#define SP_SPARSE 2

// It is rebuilt from other state: checksums leave it out, and forks and loads get its default.
#define SP_DERIVED 4

// Its entities are targets that know their sources. It is sparse and tracked, and changes only by sp_insert. A
// target that is gone becomes zero, and the component goes with the last one.
#define SP_RELATION 8

// A relation whose source dies with its target, and moves to other spaces with it.
#define SP_BOUND_RELATION 16

// Each value is a pointer to the struct, which never moves and so may point into itself. The size, the alignment and
// the fields of its description are the struct's. All other sizes, and all functions, deal with the pointers.
#define SP_BOXED 32

// The description only stands in for one that nobody has given. If its key has a type, that is the result. Otherwise
// the name is made unique by a number.
#define SP_IMPLICIT 64

// SP_OK, or what kind of thing went wrong. Later versions may have more kinds.
typedef int32_t sp_status;

// Frees what a `user` pointer leads to.
typedef void (*sp_release_fn)(void *user);

// What a field holds.
typedef uint32_t sp_kind;

// A type of component, resource or event. It is good in every space, for as long as the process lives.
typedef uint32_t sp_type;

// One member of a struct. SP_FIELD and SP_ARRAY fill it in.
typedef struct sp_field {
  // Null in all fields of a type that is to match a Rust tuple struct.
  const char *name;
  // Its offsetof.
  size_t offset;
  // Its sizeof: that of the whole array, if it is one.
  size_t size;
  // What it holds, or what its elements do.
  sp_kind kind;
  // For SP_STRUCT and SP_CONTAINER, which.
  sp_type inner;
  // How many elements it has, or 0 if it is no array.
  size_t count;
} sp_field;

// Makes `count` values at `to` copies of those at `from`. Their bytes have been copied already.
typedef void (*sp_copy_fn)(void *to, const void *from, size_t count, void *user);

// Frees what `count` values own. It is also given default values.
typedef void (*sp_drop_fn)(void *values, size_t count, void *user);

// Makes `count` values at `to`: copies of those at `from`, or defaults if that is null. If it fails, it leaves none,
// and the call that needed them returns SP_PANIC.
typedef sp_status (*sp_make_fn)(void *to, const void *from, size_t count, void *user);

// A C struct as a type.
//
// Checksums and saves see only its fields, and match them by name, also with those of a Rust struct. Bytes that
// are in no field, beyond padding, are an error: list them as SP_SKIPPED. A type that has a size and no fields cannot be
// saved or compared, unless it is SP_DERIVED. Values are moved by memcpy, so none may point into itself unless it is
// SP_BOXED.
typedef struct sp_type_desc {
  // sizeof(sp_type_desc).
  size_t struct_size;
  // The name under which it is saved.
  const char *name;
  // Its sizeof, or 0 for a marker.
  size_t size;
  // Its alignof. With 0, that is the largest power of two up to 64 that divides the size.
  size_t alignment;
  // Its members, up to 256.
  const struct sp_field *fields;
  // How many there are.
  size_t field_count;
  // A value that owns nothing, or null for all zeros.
  const void *default_value;
  // For forks and restores, if it owns something. With `drop` alone, a space that has the type cannot fork.
  sp_copy_fn copy;
  // If it owns something. A value that is passed to a call that succeeds then belongs to the library.
  sp_drop_fn drop;
  // For `copy` and `drop`. It must last as long as any value does.
  void *user;
  // SP_TRACKED and its kin, or 0.
  uint32_t flags;
  // Zero.
  uint32_t reserved;
  // In place of `default_value`, for a type whose default owns something.
  sp_make_fn make_default;
  // In place of `copy`, for a copy that can fail.
  sp_make_fn make_copy;
  // Whose code the functions are, or null: see sp_unload.
  void *owner;
  // Null, or what the type is called in its own language. Libraries that use it with SP_IMPLICIT find it by that.
  const char *key;
} sp_type_desc;

// What kind of container a type is.
typedef uint32_t sp_shape;

// Assigns to a new item, or to the key and the value of a new entry of a map. It returns false if there are no more,
// and that one is not to be added.
typedef bool (*sp_read_item_fn)(void *item, void *value, void *context);

// The functions of a container. A string needs `length`, `items` and `set_text`, and the others all but `set_text`.
typedef struct sp_container_functions {
  // How many items or entries it has, or bytes if it is a string.
  size_t (*length)(const void *container);
  // Writes a pointer to each item, to each key and then its value, or to the first byte of a string.
  void (*items)(const void *container, const void **out);
  // Drops the items or entries whose flags are false.
  sp_status (*retain)(void *container, const bool *stays);
  // Empties it, and then adds default items to which `read` has assigned, until that returns false.
  sp_status (*fill)(void *container, sp_read_item_fn read, void *context);
  // Replaces a string's text, which need not end with a zero.
  sp_status (*set_text)(void *container, const char *text, size_t length);
} sp_container_functions;

// A type that holds others, for use as a field. The struct around it makes, copies and drops it.
typedef struct sp_container_desc {
  // sizeof(sp_container_desc).
  size_t struct_size;
  // What tells it from other containers of the same shape, size and parts. It is never saved.
  const char *name;
  // What kind it is.
  sp_shape shape;
  // Zero.
  uint32_t reserved;
  // Its sizeof.
  size_t size;
  // Its alignof.
  size_t alignment;
  // What its items hold. Their names do not matter.
  const struct sp_field *parts;
  // How many there are.
  size_t part_count;
  // Whose code the functions are, or null: see sp_unload.
  void *owner;
  // How its contents are reached. They are copied.
  const struct sp_container_functions *functions;
} sp_container_desc;

// A space: one world of entities. It is made by sp_space_create, sp_fork or sp_load.
typedef struct sp_space {
  // Opaque. Equal handles have equal ids.
  uint64_t id;
} sp_space;

// A space's clock.
typedef struct sp_time {
  // How many steps have begun.
  uint64_t step;
  // The seconds of all of them.
  double elapsed;
  // The seconds of the latest.
  float delta;
} sp_time;

// One value of a type or, for sp_spawn_batch, an array of them. SP_VALUE fills it in.
typedef struct sp_value {
  // Its type.
  sp_type type;
  // The sizeof of one value, to be checked against the type's.
  size_t size;
  // Null for the type's default, with which the size does not matter.
  const void *data;
} sp_value;

// An entity's handle, which knows its space. All zeros is no entity. Once the entity is gone, the handle gives an
// error and never reaches another. It means nothing in another process, or in a space that was loaded.
typedef struct sp_entity {
  // Opaque. Within one space, it tells entities apart and is the same in every run.
  uint64_t id;
  // Opaque.
  uint64_t space;
} sp_entity;

// Work on a whole space. If it does not return SP_OK, that is reported as a problem.
typedef sp_status (*sp_space_fn)(struct sp_space space, void *user);

// An entity for one variable of a text query.
typedef struct sp_binding {
  // The variable's name, without `$`.
  const char *variable;
  // Its entity.
  struct sp_entity entity;
} sp_binding;

// Why a hook is called. Later versions may have more causes.
typedef uint32_t sp_cause;

// A hook. It may read and write values, and must defer changes of structure. If it fails, or what it
// defers does, the call that set it off still does its work, and returns SP_PROBLEMS.
typedef sp_status (*sp_hook_fn)(struct sp_space space, struct sp_entity entity, sp_cause cause, void *user);

// A hook whose `user` data the library owns.
typedef struct sp_hook_desc {
  // sizeof(sp_hook_desc).
  size_t struct_size;
  // The type of component.
  sp_type type;
  // Whether it is as for sp_on_remove, and not as for sp_on_add.
  bool on_remove;
  // The function.
  sp_hook_fn hook;
  // For `hook` and `release`.
  void *user;
  // Called once the space and all its forks are gone, or at once if the hook is refused. It may be null.
  sp_release_fn release;
  // Whose code the functions are, or null: see sp_unload.
  void *owner;
} sp_hook_desc;

// Consecutive entities that match a query. It and its columns are the library's, and last until the callback
// returns. Later versions may add fields at its end.
typedef struct sp_chunk {
  // The space that they are in.
  struct sp_space space;
  // How many there are: at least one.
  size_t count;
  // For each term, an array of `count` values, or null for a filter. Two that may be written never overlap.
  void *const *columns;
  // The length of the space's latest step, in seconds.
  float delta;
  // Opaque: where the entities are.
  size_t place[2];
  // With the next three, what lets a loop make handles with no call. A row's entity has the `id` of
  // `(uint64_t)index << 16 | generation`, where its index is `indices[row]`.
  const uint32_t *indices;
  // The generation of an index is `generations[index * generation_stride]`.
  const uint16_t *generations;
  // See `generations`.
  size_t generation_stride;
  // The `space` of every entity.
  uint64_t entity_space;
} sp_chunk;

// What a query does with one type.
typedef uint32_t sp_usage;

// One of a query's terms, of which it has up to 32.
typedef struct sp_term {
  // The type.
  sp_type type;
  // What is done with it.
  sp_usage usage;
  // For a term with a column, the sizeof that you take its values to have.
  size_t size;
} sp_term;

// A query, which can run in any space.
typedef struct sp_query {
  // Opaque.
  uint64_t id;
} sp_query;

// Called for each chunk. It may read and write values and run other queries, and must defer changes of
// structure. Anything but SP_OK ends the query, whose next run then sees the same changes.
typedef sp_status (*sp_chunk_fn)(const struct sp_chunk *chunk, void *user);

// Systems in order, for any number of spaces.
typedef struct sp_schedule {
  // Opaque.
  uint64_t id;
} sp_schedule;

// A system. It has either `each`, or `run` and no terms. Its state belongs in the space, where it forks and saves.
typedef struct sp_system_desc {
  // sizeof(sp_system_desc).
  size_t struct_size;
  // Its name in messages, and that of its query. It differs from the others in the schedule.
  const char *name;
  // The terms of its query.
  const struct sp_term *terms;
  // How many there are.
  size_t term_count;
  // Called for each chunk. What it defers is done before the next system starts.
  sp_chunk_fn each;
  // Called once for each space, to which it may do anything.
  sp_space_fn run;
  // For either. It must last as long as the schedule does.
  void *user;
} sp_system_desc;

// Takes the next bytes of a save, which last until it returns.
typedef sp_status (*sp_write_fn)(const void *bytes, size_t size, void *user);

// The chunks of a query that is open. They are the library's, and last until sp_query_close.
typedef struct sp_view {
  // A pointer to each chunk.
  const struct sp_chunk *const *chunks;
  // How many there are.
  size_t count;
  // Opaque.
  uint64_t id;
} sp_view;

// What turns spaces into a draw list. Keep one for each view.
typedef struct sp_batcher {
  // Opaque.
  uint64_t id;
} sp_batcher;

// A point or a direction.
typedef struct sp_vec3 {
  float x;
  float y;
  float z;
} sp_vec3;

// A right-handed camera.
typedef struct sp_camera {
  // sizeof(sp_camera).
  size_t struct_size;
  // Where it stands.
  struct sp_vec3 eye;
  // A point that it looks at.
  struct sp_vec3 target;
  // Roughly where the top of the view is. All zeros is +Y.
  struct sp_vec3 up;
  // The angle from the bottom of the view to its top, in radians, or 0 for an orthographic camera.
  float fov_y;
  // For an orthographic camera, the height of the view.
  float height;
  // The view's width over its height.
  float aspect;
  // The distance to the near plane.
  float near_plane;
  // The distance to the far plane. In perspective, 0 is none.
  float far_plane;
} sp_camera;

// A placement in the world: the columns of a matrix of 3 by 4.
typedef struct sp_affine {
  // Where the X, Y and Z axes point, scale included.
  struct sp_vec3 axes[3];
  // Where the origin is.
  struct sp_vec3 translation;
} sp_affine;

// One instanced draw call.
typedef struct sp_draw {
  // The number that the mesh was declared with.
  uint32_t mesh;
  // The number that the material was declared with.
  uint32_t material;
  // The first of its instances.
  uint32_t first_instance;
  // How many there are.
  uint32_t instance_count;
  // Whether they are mirror images, whose front faces wind clockwise.
  bool mirrored;
} sp_draw;

// One object, as an instance buffer wants it: 52 bytes.
typedef struct sp_instance {
  // From the mesh to the world.
  struct sp_affine world;
  // Red, green, blue and alpha, in sRGB.
  uint8_t color[4];
} sp_instance;

// The arrays are the batcher's, and last until it is next used or is destroyed. Any thread may read them.
typedef struct sp_draw_list {
  // Opaque ones grouped by material and mesh, then translucent ones from back to front.
  const struct sp_draw *draws;
  // How many there are.
  size_t draw_count;
  // Those of all the draws.
  const struct sp_instance *instances;
  // How many there are.
  size_t instance_count;
} sp_draw_list;

// A box along the axes.
typedef struct sp_box {
  // Its lowest corner.
  struct sp_vec3 min;
  // Its highest corner.
  struct sp_vec3 max;
} sp_box;

// A box that a ray has met.
typedef struct sp_hit {
  // Whose it is.
  struct sp_entity entity;
  // How far along the ray it begins, in lengths of the direction.
  float distance;
} sp_hit;

// Where an entity is, relative to its parent: scaled, then rotated, then moved.
typedef struct sp_transform {
  // Its position.
  struct sp_vec3 translation;
  // Unused.
  float pad0;
  // A quaternion as x, y, z and w, of any length but zero.
  float rotation[4];
  // Its size along each of its own axes.
  struct sp_vec3 scale;
  // Unused.
  float pad1;
} sp_transform;

// All went well.
#define SP_OK 0

// An argument is null, has the wrong size, or cannot be used this way.
#define SP_INVALID 1

// A handle is zero, or what it stood for is gone.
#define SP_DEAD 2

// An entity belongs to another space.
#define SP_FOREIGN 3

// There is no such component, resource or name.
#define SP_NOT_FOUND 4

// Another call or another thread is using it.
#define SP_BUSY 5

// A query or a hook is running, which rules this call out.
#define SP_CONFLICT 6

// A save cannot be written or read.
#define SP_BAD_SAVE 7

// The work was done, but some systems, hooks, deferred commands or deliveries failed. The message has a line for each.
#define SP_PROBLEMS 8

// A callback has failed: see sp_fail.
#define SP_FAILED 9

// The library met one of its limits, or a fault of its own. The space can still be restored or destroyed.
#define SP_PANIC 10

// An sp_transform. It is tracked.
#define SP_TYPE_TRANSFORM 1

// An sp_box around the entity, in its own coordinates. With a transform, it puts the entity into the index.
#define SP_TYPE_BOUNDS 2

// A marker that hides an entity from every query that does not name it, and from culling.
#define SP_TYPE_DISABLED 3

// What sp_set_model gives. It can be removed and filtered by, but has no C struct.
#define SP_TYPE_MODEL 4

// A `bool`.
#define SP_BOOL 1

// A signed integer of 1, 2, 4 or 8 bytes, or an enum.
#define SP_INT 2

// An unsigned integer of 1, 2, 4 or 8 bytes.
#define SP_UINT 3

// A `float` or a `double`.
#define SP_FLOAT 4

// An sp_entity. It follows its entity through transfers and saves.
#define SP_ENTITY 5

// A `char[N]` of text that ends at its first zero, if it has one. In Rust it is a `String`.
#define SP_TEXT 6

// A struct that has been defined as a type.
#define SP_STRUCT 7

// A type from sp_container_define.
#define SP_CONTAINER 8

// Bytes that are left out on purpose. They are copied, but neither compared nor saved, and a load gives them their
// default.
#define SP_SKIPPED 9

// UTF-8 text, with no parts. In Rust it is a `String`.
#define SP_SHAPE_STRING 1

// One item or none. In Rust it is an `Option`.
#define SP_SHAPE_OPTIONAL 2

// Items in order. In Rust it is a `Vec`.
#define SP_SHAPE_LIST 3

// Sorted items, which hold no entity. In Rust it is a `BTreeSet`.
#define SP_SHAPE_ORDERED_SET 4

// Items in an order that means nothing, which hold no entity. In Rust it is a `HashSet`.
#define SP_SHAPE_UNORDERED_SET 5

// Two parts: keys, which hold no entity, and values. In Rust it is a `BTreeMap` or a `HashMap`.
#define SP_SHAPE_MAP 6

// Its parts lie within it at their offsets, and it needs no functions. In Rust it is a tuple.
#define SP_SHAPE_TUPLE 7

// The same as its one part, and it needs no functions. It lets an array be the element of another.
#define SP_SHAPE_ALIAS 8

// The entity is born, or dies.
#define SP_CAUSE_LIFE 1

// The component is inserted or removed.
#define SP_CAUSE_COMPONENT 2

// sp_insert overwrites it: the old value is removed, and then the new one added.
#define SP_CAUSE_REPLACE 3

// The entity leaves for another space, or arrives from one.
#define SP_CAUSE_TRANSFER 4

// The space is being forked, restored or loaded. The hook should change only what is derived.
#define SP_CAUSE_REBUILD 5

// Entities must have it, and its column may be read.
#define SP_READ 1

// Entities must have it, and its column may be written. It counts as changed.
#define SP_WRITE 2

// As SP_READ, but the column is null for entities that lack it.
#define SP_READ_IF_PRESENT 3

// As SP_WRITE, but the column is null for entities that lack it.
#define SP_WRITE_IF_PRESENT 4

// Entities must have it.
#define SP_WITH 5

// Entities must lack it.
#define SP_WITHOUT 6

// Entities must have gained a tracked type since a query of this name last ran in the space.
#define SP_ADDED 7

// As SP_ADDED, but a write counts too, unless it was the query's own.
#define SP_CHANGED 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The SP_ABI_VERSION of the library that is linked.
uint32_t sp_abi_version(void);

// Why this thread's last failed call failed. The text is the library's, is never null, and lasts until the
// thread's next call that returns a status.
const char *sp_error_message(void);

// Sets this thread's message and returns SP_FAILED, for a callback to return in turn.
sp_status sp_fail(const char *message);

// As sp_fail, and attaches a cause, such as an exception, for the caller of the call that fails in the end.
// `kind` is a number of your choice that says what it is. If nobody takes it, it is given to `release`.
sp_status sp_fail_with(const char *message,
                       uint32_t kind,
                       void *cause,
                       sp_release_fn release,
                       void *owner);

// Takes over the cause of this thread's last failed call, if it has one of this kind, or returns null. Of several
// problems, it is that of the first that has one.
void *sp_take_cause(uint32_t kind);

// Says that the code of an owner is about to be unloaded. An owner is any address that stands for one library, such as
// that of a variable in it. Its hooks are released, and never called again. Its types use the functions of another library that
// has defined them, or does so later. Until then their values cannot be copied or saved, and those that are dropped
// leak. No other call may be using its code, and schedules that have its systems must be destroyed first.
void sp_unload(void *owner);

// Sets how many threads run schedules, deliver mail, index and cull, while the calling thread waits. With 0,
// the default, there is one for each core. Results are the same, bit for bit, at any count.
sp_status sp_set_threads(size_t count);

// Defines a type. The same name, layout, fields and flags give the same type again, with the first `default_value`
// and the latest functions, so a library that has been reloaded defines its types again. Any other use of a name that is taken is an error. There can be 65,000 types.
sp_status sp_type_define(const struct sp_type_desc *desc,
                         sp_type *out);

// Finds a type by its name, or else by its key.
sp_status sp_type_find(const char *name, sp_type *out);

// Defines a container, for the `inner` of a field of kind SP_CONTAINER. The same name, shape, size and parts give
// the same one again, which then uses the latest functions.
sp_status sp_container_define(const struct sp_container_desc *desc,
                              sp_type *out);

// Makes an empty space. Its name is the address for sp_post.
sp_status sp_space_create(const char *name, struct sp_space *out);

// Destroys a space with all that is in it, and calls no hook. A handle of zero is passed over.
sp_status sp_space_destroy(struct sp_space space);

// The space's name, as a list of bytes that includes the final zero. A name that is cut short also has one.
sp_status sp_space_name(struct sp_space space, char *out, size_t capacity, size_t *count);

// How many entities there are.
sp_status sp_space_count(struct sp_space space, size_t *out);

// Reads the space's clock.
sp_status sp_space_time(struct sp_space space, struct sp_time *out);

// Despawns every entity. The resources stay.
sp_status sp_space_clear(struct sp_space space);

// Makes a copy that goes on exactly as the original would. Each accepts the other's entities. It has the
// original's hooks, which are called for what it holds, with a handle that is good only during that call.
sp_status sp_fork(struct sp_space space, struct sp_space *out);

// Makes a fork that is only there to be restored from, and so calls no hooks.
sp_status sp_snapshot(struct sp_space space, struct sp_space *out);

// Makes a space a copy of one of its forks or snapshots, in its own memory. The other way round, this takes
// the next snapshot.
sp_status sp_restore(struct sp_space space, struct sp_space from);

// A hash of the space's state, which is the same on any machine with this version of the library.
sp_status sp_checksum(struct sp_space space, uint64_t *out);

// Inserts a resource: a value of which a space has at most one of each type. It drops any that was there.
sp_status sp_resource_insert(struct sp_space space, sp_type type, const void *data, size_t size);

// Copies a resource's bytes to `out`. What it owns stays the library's.
sp_status sp_resource_get(struct sp_space space, sp_type type, void *out, size_t size);

// Overwrites a resource that the space has. It is the other half of sp_resource_get, so it drops nothing.
sp_status sp_resource_set(struct sp_space space, sp_type type, const void *data, size_t size);

// Drops a resource, if there is one.
sp_status sp_resource_remove(struct sp_space space, sp_type type);

// Spawns an entity with these components. `out` may be null.
sp_status sp_spawn(struct sp_space space,
                   const struct sp_value *values,
                   size_t value_count,
                   struct sp_entity *out);

// Spawns `count` entities from arrays of that many values. `out` is null, or has room for that many handles.
sp_status sp_spawn_batch(struct sp_space space,
                         const struct sp_value *arrays,
                         size_t array_count,
                         size_t count,
                         struct sp_entity *out);

// Despawns an entity and its descendants.
sp_status sp_despawn(struct sp_space space, struct sp_entity entity);

// Whether the entity is alive in this space.
sp_status sp_is_alive(struct sp_space space, struct sp_entity entity, bool *out);

// Whether a living entity has a component.
sp_status sp_has(struct sp_space space, struct sp_entity entity, sp_type type, bool *out);

// Gives an entity a component, or replaces the one that it has. With null data, that is the type's default.
// `data` must not point into the space.
sp_status sp_insert(struct sp_space space,
                    struct sp_entity entity,
                    sp_type type,
                    const void *data,
                    size_t size);

// Drops a component that an entity has.
sp_status sp_remove(struct sp_space space, struct sp_entity entity, sp_type type);

// Copies a component's bytes to `out`. What it owns stays the library's.
sp_status sp_get(struct sp_space space, struct sp_entity entity, sp_type type, void *out, size_t size);

// Overwrites a component that an entity has, and calls no hook. It is the other half of sp_get, so it drops
// nothing either. Unlike sp_insert, it works inside a query or a hook.
sp_status sp_set(struct sp_space space, struct sp_entity entity, sp_type type, const void *data, size_t size);

// Calls `work` as soon as the structure may change: when the outermost query on the space has ended, or the call
// that set off a hook. Deferred work runs in order, and what fails in it is a problem. Elsewhere it runs
// now, and its status is returned.
sp_status sp_defer(struct sp_space space,
                   sp_space_fn work,
                   void *user);

// Defers an sp_spawn.
sp_status sp_defer_spawn(struct sp_space space, const struct sp_value *values, size_t value_count);

// Defers an sp_despawn. It is no problem if the entity has died by then.
sp_status sp_defer_despawn(struct sp_space space, struct sp_entity entity);

// Defers an sp_insert.
sp_status sp_defer_insert(struct sp_space space,
                          struct sp_entity entity,
                          sp_type type,
                          const void *data,
                          size_t size);

// Defers an sp_remove.
sp_status sp_defer_remove(struct sp_space space, struct sp_entity entity, sp_type type);

// Makes an entity the last child of another or, with a parent of all zeros, of none. A child dies and moves with
// its parent, and its transform is relative to the parent's.
sp_status sp_set_parent(struct sp_space space,
                        struct sp_entity child,
                        struct sp_entity parent);

// An entity's parent, or all zeros.
sp_status sp_get_parent(struct sp_space space, struct sp_entity entity, struct sp_entity *out);

// Lists an entity's children, in order.
sp_status sp_get_children(struct sp_space space,
                          struct sp_entity entity,
                          struct sp_entity *out,
                          size_t capacity,
                          size_t *count);

// Lists the entities whose relation has this target, in an order that is the same in every run.
sp_status sp_get_sources(struct sp_space space,
                         struct sp_entity target,
                         sp_type relation,
                         struct sp_entity *out,
                         size_t capacity,
                         size_t *count);

// Lists the matches of a text query, such as "DockedAt($ship, $port), OwnedBy($port, $me)". Each match is an entity for
// each variable, in the order in which they first appear, and `count` counts entities. The variables that are
// `given` have those entities. A mistake in the text is SP_INVALID, and its message has the place.
sp_status sp_get_matches(struct sp_space space,
                         const char *query,
                         const struct sp_binding *given,
                         size_t given_count,
                         struct sp_entity *out,
                         size_t capacity,
                         size_t *count);

// Names an entity, differently from its siblings, or with null takes its name away.
sp_status sp_set_name(struct sp_space space, struct sp_entity entity, const char *name);

// The names from an entity's root down to it, such as "/vault/door", written as by sp_space_name.
sp_status sp_get_path(struct sp_space space,
                      struct sp_entity entity,
                      char *out,
                      size_t capacity,
                      size_t *count);

// Finds an entity by its path.
sp_status sp_find(struct sp_space space, const char *path, struct sp_entity *out);

// Moves an entity and its descendants to another space. Handles inside them follow those that move, and
// otherwise become zero. `out` gets the new handle, and may be null.
sp_status sp_transfer(struct sp_space from,
                      struct sp_entity entity,
                      struct sp_space to,
                      struct sp_entity *out);

// Takes an entity out, to arrive in the space of this name at the end of a run that both are in, or by
// sp_deliver_mail. Inside a query or a hook, this is deferred.
sp_status sp_post(struct sp_space space, struct sp_entity entity, const char *to);

// Delivers what these spaces have posted to each other. What cannot arrive stays with its sender, and is a problem.
sp_status sp_deliver_mail(const struct sp_space *spaces,
                          size_t count);

// A pointer to a component to read, or null if the living entity lacks it. It lasts until the space's structure
// changes. The library cannot see when you use it, so it is up to you that no other thread changes the space from the
// start of this call until then.
sp_status sp_get_pointer(struct sp_space space,
                         struct sp_entity entity,
                         sp_type type,
                         size_t size,
                         const void **out);

// As sp_get_pointer, to write. The component counts as changed now, so write it before the space is next copied,
// hashed or searched for changes. No other thread may use the space meanwhile.
sp_status sp_get_mut_pointer(struct sp_space space,
                             struct sp_entity entity,
                             sp_type type,
                             size_t size,
                             void **out);

// A pointer to a resource to read, or null if there is none. It lasts until the resource is inserted or removed, or
// the space is restored or replaced.
sp_status sp_resource_pointer(struct sp_space space,
                              sp_type type,
                              size_t size,
                              const void **out);

// As sp_resource_pointer, to write, under the rules of sp_get_mut_pointer.
sp_status sp_resource_mut_pointer(struct sp_space space, sp_type type, size_t size, void **out);

// Calls `hook` whenever an entity of this space has gained a component of this type. `user` must last as long as
// the space and its forks do.
sp_status sp_on_add(struct sp_space space,
                    sp_type type,
                    sp_hook_fn hook,
                    void *user);

// As sp_on_add, for when an entity is about to lose one.
sp_status sp_on_remove(struct sp_space space, sp_type type, sp_hook_fn hook, void *user);

// As sp_on_add or sp_on_remove, for a hook that has data to free, or whose library may be unloaded.
sp_status sp_add_hook(struct sp_space space, const struct sp_hook_desc *desc);

// Sends an event. It is kept until each reader has read it, and is forked and saved with the space.
sp_status sp_send(struct sp_space space, sp_type type, const void *data, size_t size);

// Copies up to `capacity` events that the reader of this name has not read, oldest first, and sets `*count` to
// how many it copied. The rest wait for the next call. What they own stays the library's, and lasts until the
// step ends, the space is restored or replaced, a reader is forgotten, or another event of the type is sent.
sp_status sp_read_events(struct sp_space space,
                         sp_type type,
                         const char *reader,
                         void *out,
                         size_t size,
                         size_t capacity,
                         size_t *count);

// As sp_read_events, for the entities that have lost a tracked component. They are recorded from the first call on.
sp_status sp_read_removed(struct sp_space space,
                          sp_type type,
                          const char *reader,
                          struct sp_entity *out,
                          size_t capacity,
                          size_t *count);

// Forgets a reader or a query that will not run here again, so that no event waits for it.
sp_status sp_forget_reader(struct sp_space space, const char *reader);

// The entity in one row of a chunk, or all zeros if there is no such row.
struct sp_entity sp_chunk_entity(const struct sp_chunk *chunk, size_t row);

// Makes a query. Each space remembers by its name what it has seen, also in a fork or a save. So two
// queries or systems that have filters on changes and run in one space need different names, unless the first has been
// destroyed and watched the same types. Otherwise running the second fails.
sp_status sp_query_create(const char *name,
                          const struct sp_term *terms,
                          size_t term_count,
                          struct sp_query *out);

// Destroys a query. A handle of zero is passed over.
sp_status sp_query_destroy(struct sp_query query);

// Calls `each` on this thread for every chunk that matches, in an order that is the same in every run. Inside
// another query on the space, neither may write what the other has a column of, unless no entity matches both.
// Outside all callbacks, it also returns the space's problems since they were last returned, unless it has only read.
sp_status sp_query_each(struct sp_query query,
                        struct sp_space space,
                        sp_chunk_fn each,
                        void *user);

// Makes a schedule with no systems.
sp_status sp_schedule_create(struct sp_schedule *out);

// Destroys a schedule. A handle of zero is passed over.
sp_status sp_schedule_destroy(struct sp_schedule schedule);

// Adds a system after the others.
sp_status sp_schedule_add(struct sp_schedule schedule, const struct sp_system_desc *desc);

// Takes each space through one step of `seconds`, in parallel, and then delivers what they have posted. A system
// that fails is a problem, and the others still run.
sp_status sp_schedule_run(struct sp_schedule schedule,
                          const struct sp_space *spaces,
                          size_t count,
                          float seconds);

// Writes a save of some spaces, piece by piece.
sp_status sp_save(const struct sp_space *spaces, size_t count, sp_write_fn write, void *user);

// Writes a save to a file, which at any time is either the earlier one or the new one, whole.
sp_status sp_save_file(const struct sp_space *spaces, size_t count, const char *path);

// Lists new spaces, made from a save with the types that are defined by now. Any other type in it is an error.
// Entities have new handles: find them by path or by query. If there is not room for all the spaces, it makes
// none, sets `*count` and fails.
sp_status sp_load(const void *bytes,
                  size_t size,
                  struct sp_space *out,
                  size_t capacity,
                  size_t *count);

// As sp_load, from a file.
sp_status sp_load_file(const char *path, struct sp_space *out, size_t capacity, size_t *count);

// As sp_load, but values of types that are not defined are kept for the next save.
sp_status sp_load_keep_unknown(const void *bytes,
                               size_t size,
                               struct sp_space *out,
                               size_t capacity,
                               size_t *count);

// As sp_load_keep_unknown, from a file.
sp_status sp_load_file_keep_unknown(const char *path, struct sp_space *out, size_t capacity, size_t *count);

// Puts the state of a loaded space in the place of another's, and destroys the loaded one. The space keeps its
// handle, name and hooks, which see every old entity go and every new one come.
sp_status sp_space_replace(struct sp_space space,
                           struct sp_space loaded);

// Lists all the chunks that sp_query_each would give. Until the view is closed, this thread is inside the query as a
// callback would be. Every chunk counts as seen, and as changed if the query writes it.
sp_status sp_query_open(struct sp_query query,
                        struct sp_space space,
                        struct sp_view *out);

// Closes a view, does what was deferred, and returns as sp_query_each does. Views are closed by the thread and within
// the callback that opened them, the latest first.
sp_status sp_query_close(struct sp_view view);

// Gives entities a mesh and a material by their names, and a colour as 0xRRGGBBAA. They are drawn at their
// transforms, which they gain if they have none, and are culled by their bounds if they have those.
sp_status sp_set_model(struct sp_space space,
                       const struct sp_entity *entities,
                       size_t count,
                       const char *mesh,
                       const char *material,
                       uint32_t color);

// Makes a batcher that knows no mesh or material.
sp_status sp_batcher_create(struct sp_batcher *out);

// Destroys a batcher. A handle of zero is passed over.
sp_status sp_batcher_destroy(struct sp_batcher batcher);

// Says by which number of yours draws are to refer to a mesh.
sp_status sp_declare_mesh(struct sp_batcher batcher, const char *name, uint32_t number);

// As sp_declare_mesh, for a material. Translucent ones are drawn last.
sp_status sp_declare_material(struct sp_batcher batcher,
                              const char *name,
                              uint32_t number,
                              bool translucent);

// Updates the spaces' indices, culls them, and sorts what is left into draws, all in parallel. `placements` is
// null, or puts each space into the world. A model whose mesh or material is not declared is left out, and is a
// problem.
sp_status sp_batch(struct sp_batcher batcher,
                   const struct sp_camera *camera,
                   const struct sp_space *spaces,
                   const struct sp_affine *placements,
                   size_t count,
                   struct sp_draw_list *out);

// Brings a space's index up to date, at a cost that follows what has changed. Call it after moving things, and
// after a fork, a restore or a load. The functions that ask the index see the space as of this call.
sp_status sp_update_index(struct sp_space space);

// An entity's transform, combined with those of its ancestors as they are now. It needs no index.
sp_status sp_world_transform(struct sp_space space, struct sp_entity entity, struct sp_affine *out);

// Lists the entities that a camera may see.
sp_status sp_cull(struct sp_space space,
                  const struct sp_camera *camera,
                  struct sp_entity *out,
                  size_t capacity,
                  size_t *count);

// Lists the entities whose boxes touch a box.
sp_status sp_find_in_box(struct sp_space space,
                         struct sp_box area,
                         struct sp_entity *out,
                         size_t capacity,
                         size_t *count);

// Lists the entities whose boxes touch a ball.
sp_status sp_find_in_sphere(struct sp_space space,
                            struct sp_vec3 center,
                            float radius,
                            struct sp_entity *out,
                            size_t capacity,
                            size_t *count);

// Lists the boxes that a ray meets within `reach` lengths of its direction, the nearest first.
sp_status sp_cast_ray(struct sp_space space,
                      struct sp_vec3 origin,
                      struct sp_vec3 direction,
                      float reach,
                      struct sp_hit *out,
                      size_t capacity,
                      size_t *count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SPACES_H */

#ifndef SP_VALUE
/// Initialises an sp_value from a variable.
#define SP_VALUE(type, variable) {(type), sizeof(variable), &(variable)}
/// Initialises an sp_field for a member that is one value of its kind, or `count` of them.
#define SP_FIELD(Struct, member, kind) SP_ARRAY(Struct, member, kind, 0)
#define SP_ARRAY(Struct, member, kind, count) \
    {#member, offsetof(Struct, member), sizeof(((Struct *)0)->member), (kind), 0, (count)}
#endif
