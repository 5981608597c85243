// The types and helpers of the tests of the API.
#include "check.h"

typedef struct { int32_t value; } Number;
typedef struct { sp_entity target; } Link;
typedef struct { char *text; } Note;

// `health` is tracked, `wet` sparse, `likes` a relation and `carried` a bound one. `tag` is a marker.
static sp_type health, gold, wet, tag, link_type, likes, carried, note;

static inline sp_type define(const char *name, size_t size, sp_field field, uint32_t flags) {
    sp_type_desc desc = {.struct_size = sizeof desc, .name = name, .size = size, .fields = &field, .field_count = size > 0, .flags = flags};
    sp_type type;
    OK(sp_type_define(&desc, &type));
    return type;
}

static inline char *duplicate(const char *text) { return text ? strcpy(malloc(strlen(text) + 1), text) : NULL; }

static inline void copy_notes(void *to, const void *from, size_t count, void *user) {
    for (size_t i = 0; i < count; i++) ((Note *)to)[i].text = duplicate(((const Note *)from)[i].text);
    (void)user;
}

static inline void drop_notes(void *values, size_t count, void *user) {
    for (size_t i = 0; i < count; i++) free(((Note *)values)[i].text);
    (void)user;
}

static inline void define_types(void) {
    sp_field number = SP_FIELD(Number, value, SP_INT), target = SP_FIELD(Link, target, SP_ENTITY);
    health = define("Health", sizeof(Number), number, SP_TRACKED);
    gold = define("Gold", sizeof(Number), number, 0);
    wet = define("Wet", sizeof(Number), number, SP_SPARSE);
    tag = define("Tag", 0, number, 0);
    link_type = define("Link", sizeof(Link), target, 0);
    likes = define("Likes", sizeof(Link), target, SP_RELATION);
    carried = define("Carried", sizeof(Link), target, SP_BOUND_RELATION);
    sp_type_desc owning = {.struct_size = sizeof owning, .name = "Note", .size = sizeof(Note), .copy = copy_notes, .drop = drop_notes};
    OK(sp_type_define(&owning, &note));
}

static inline sp_space new_space(const char *name) {
    sp_space space;
    OK(sp_space_create(name, &space));
    return space;
}

static inline sp_entity spawn(sp_space space, sp_type type, int32_t value) {
    sp_entity entity;
    OK(sp_spawn(space, &(sp_value)SP_VALUE(type, value), 1, &entity));
    return entity;
}

static inline int32_t number(sp_space space, sp_entity entity, sp_type type) {
    Number out;
    OK(sp_get(space, entity, type, &out, sizeof out));
    return out.value;
}

static inline size_t population(sp_space space) {
    size_t count;
    OK(sp_space_count(space, &count));
    return count;
}

static inline uint64_t checksum(sp_space space) {
    uint64_t sum;
    OK(sp_checksum(space, &sum));
    return sum;
}

static inline bool same(sp_entity a, sp_entity b) { return a.id == b.id && a.space == b.space; }

// Runs a query of one or two terms.
static inline sp_status query(sp_space space, sp_type a, sp_usage use_a, sp_type b, sp_usage use_b, sp_chunk_fn each, void *user) {
    sp_term terms[] = {{a, use_a, sizeof(Number)}, {b, use_b, sizeof(Number)}};
    sp_query made;
    sp_status status = sp_query_create("test", terms, b ? 2 : 1, &made);
    if (status != SP_OK) return status;
    status = sp_query_each(made, space, each, user);
    OK(sp_query_destroy(made));
    return status;
}

// Adds up the first column.
static inline sp_status add_up(const sp_chunk *chunk, void *sum) {
    for (size_t i = 0; i < chunk->count; i++) *(int *)sum += ((const Number *)chunk->columns[0])[i].value;
    return SP_OK;
}

static inline int sum(sp_space space, sp_type read, sp_type other, sp_usage usage) {
    int total = 0;
    OK(query(space, read, SP_READ, other, usage, add_up, &total));
    return total;
}
