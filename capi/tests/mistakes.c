// Ordinary mistakes, each of which must give a status and a message.
#include "world.h"

static void handles_and_pointers(void) {
    sp_space space = new_space("here"), other = new_space("there"), gone = new_space("gone");
    sp_entity dead = spawn(space, gold, 1), foreign = spawn(other, gold, 2), none = {0, 0};
    Number out;
    OK(sp_despawn(space, dead));
    sp_entity alive = spawn(space, gold, 3);
    FAILS(SP_DEAD, "dead", sp_get(space, dead, gold, &out, sizeof out));
    FAILS(SP_DEAD, "", sp_despawn(space, none));
    FAILS(SP_FOREIGN, "belong", sp_insert(space, foreign, health, NULL, 0));
    FAILS(SP_FOREIGN, "there", sp_restore(space, other));
    FAILS(SP_NOT_FOUND, "Health", sp_set(space, alive, health, &out, sizeof out));
    FAILS(SP_INVALID, "4 bytes, and not 8", sp_get(space, alive, gold, &out, sizeof &out));
    FAILS(SP_INVALID, "null", sp_get(space, alive, gold, NULL, sizeof out));
    FAILS(SP_INVALID, "null", sp_spawn(space, NULL, 2, NULL));
    FAILS(SP_INVALID, "null", sp_space_create(NULL, &gone));
    FAILS(SP_INVALID, "null", sp_space_count(space, NULL));
    FAILS(SP_INVALID, "null", sp_get_children(space, alive, NULL, 4, &(size_t){0}));
    FAILS(SP_INVALID, "null", sp_on_add(space, gold, NULL, NULL));
    FAILS(SP_INVALID, "UTF-8", sp_set_name(space, alive, "caf\xe9"));
    FAILS(SP_INVALID, "twice", sp_spawn(space, (sp_value[]){{gold, 0, NULL}, {gold, 0, NULL}}, 2, NULL));
    FAILS(SP_INVALID, "cannot hold", sp_spawn_batch(space, NULL, 0, (size_t)-1, NULL));
    FAILS(SP_INVALID, "ancestor", sp_set_parent(space, alive, alive));
    FAILS(SP_INVALID, "sp_set_model", sp_get(space, alive, SP_TYPE_MODEL, &out, 12));
    FAILS(SP_DEAD, "no type", sp_insert(space, alive, 0, NULL, 0));
    FAILS(SP_BUSY, "in use", sp_transfer(space, alive, space, NULL));
    FAILS(SP_BAD_SAVE, "no-such.save", sp_load_file("no-such.save", &gone, 1, &(size_t){0}));
    FAILS(SP_INVALID, "camera", sp_cull(space, &(sp_camera){.struct_size = sizeof(sp_camera)}, NULL, 0, &(size_t){0}));
    CHECK(same(sp_chunk_entity(NULL, 0), none));

    // The next space takes the slot of the one that is gone.
    OK(sp_space_destroy(gone));
    sp_space next = new_space("next");
    FAILS(SP_DEAD, "destroyed", sp_space_clear(gone));
    FAILS(SP_DEAD, "destroyed", sp_space_destroy(gone));
    FAILS(SP_DEAD, "never made", sp_space_clear((sp_space){0}));
    FAILS(SP_DEAD, "never made", sp_space_clear((sp_space){0xdeadbeefdeadbeef}));
    FAILS(SP_DEAD, "query", sp_query_destroy((sp_query){space.id}));
    OK(sp_space_destroy((sp_space){0}));
    CHECK(population(space) == 1 && number(space, alive, gold) == 3);
    OK(sp_space_destroy(space)), OK(sp_space_destroy(other)), OK(sp_space_destroy(next));
}

static void count_drops(void *values, size_t count, void *total) { (void)values, *(size_t *)total += count; }

// A library that is reloaded defines its types again. The functions from before the reload must not be called.
static void reloads(void) {
    size_t first = 0, second = 0;
    sp_type type;
    sp_type_desc desc = {.struct_size = sizeof desc, .name = "Spell", .size = sizeof(Number), .drop = count_drops, .user = &first};
    OK(sp_type_define(&desc, &type));
    sp_space space = new_space("tower");
    spawn(space, type, 1);
    desc.user = &second;
    OK(sp_type_define(&desc, &type));
    OK(sp_space_destroy(space));
    CHECK(first == 0 && second == 1);
}

static void descriptions(void) {
    sp_type type;
    sp_field fields[] = {{"a", 0, 4, SP_INT, 0, 0}, {"b", 2, 4, SP_INT, 0, 0}, {"c", 8, 4, SP_INT, 0, 0}, {"d", 0, 3, SP_FLOAT, 0, 0}};
    sp_type_desc desc = {.name = "Pair", .size = 8, .fields = fields, .field_count = 2};
    FAILS(SP_INVALID, "struct_size", sp_type_define(&desc, &type));
    desc.struct_size = sizeof desc;
    FAILS(SP_INVALID, "overlaps", sp_type_define(&desc, &type));
    desc.fields = &fields[2], desc.field_count = 1;
    FAILS(SP_INVALID, "outside", sp_type_define(&desc, &type));
    desc.fields = &fields[3];
    FAILS(SP_INVALID, "3 bytes", sp_type_define(&desc, &type));
    desc.fields = fields;
    FAILS(SP_INVALID, "bytes 4 to 7 are in no field", sp_type_define(&desc, &type));
    desc.fields = &(sp_field){"b", 4, 4, SP_INT, 0, 0};
    FAILS(SP_INVALID, "bytes 0 to 3 are in no field", sp_type_define(&desc, &type));
    fields[1] = (sp_field){"b", 4, 4, SP_SKIPPED, 0, 0};
    desc.fields = fields, desc.field_count = 2, desc.flags = SP_RELATION;
    FAILS(SP_INVALID, "entity", sp_type_define(&desc, &type));
    desc.flags = 0, desc.name = "Gold";
    FAILS(SP_INVALID, "another type", sp_type_define(&desc, &type));
    FAILS(SP_NOT_FOUND, "Pair", sp_type_find("Pair", &type));
    CHECK(define("Gold", sizeof(Number), (sp_field)SP_FIELD(Number, value, SP_INT), 0) == gold);

    // A program that was built with a later header works, unless it uses what is new.
    struct { sp_type_desc known; uint64_t unknown; } later = {{.struct_size = sizeof later, .name = "Later"}, 1};
    FAILS(SP_INVALID, "this version", sp_type_define(&later.known, &type));
    later.unknown = 0;
    OK(sp_type_define(&later.known, &type));

    sp_query made;
    FAILS(SP_INVALID, "fetches it again", sp_query_create("q", (sp_term[]){{gold, SP_WRITE, 4}, {gold, SP_READ, 4}}, 2, &made));
    FAILS(SP_INVALID, "not tracked", sp_query_create("q", &(sp_term){gold, SP_CHANGED, 0}, 1, &made));
    FAILS(SP_INVALID, "not 12", sp_query_create("q", &(sp_term){gold, SP_READ, 12}, 1, &made));
    FAILS(SP_INVALID, "in place", sp_query_create("q", &(sp_term){likes, SP_WRITE, sizeof(Link)}, 1, &made));
}

static sp_status meddle(const sp_chunk *chunk, void *user) {
    sp_space space = chunk->space;
    int total = 0;
    CHECK(space.id == ((sp_space *)user)->id && sp_chunk_entity(chunk, chunk->count).id == 0);
    FAILS(SP_CONFLICT, "sp_defer", sp_despawn(space, sp_chunk_entity(chunk, 0)));
    FAILS(SP_CONFLICT, "sp_defer", sp_spawn(space, NULL, 0, NULL));
    FAILS(SP_CONFLICT, "sp_defer", sp_space_clear(space));
    FAILS(SP_BUSY, "in use", sp_space_destroy(space));
    FAILS(SP_CONFLICT, "Gold", query(space, gold, SP_READ, 0, 0, add_up, &total));
    OK(query(space, gold, SP_READ, tag, SP_WITH, add_up, &total));
    CHECK(total == 20);
    return sp_defer_remove(space, sp_chunk_entity(chunk, 0), wet);
}

static sp_status despawn_at_once(sp_space space, sp_entity entity, sp_cause cause, void *user) {
    (void)cause, (void)user;
    return sp_despawn(space, entity);
}

static sp_status leave_open(const sp_chunk *chunk, void *query) {
    return sp_query_open(*(sp_query *)query, chunk->space, &(sp_view){0});
}

static sp_status give_up(sp_space space, void *schedule) {
    FAILS(SP_BUSY, "schedule", sp_schedule_destroy(*(sp_schedule *)schedule));
    FAILS(SP_BUSY, "space", sp_space_destroy(space));
    return sp_fail("out of mana");
}

static void calls_at_the_wrong_time(void) {
    sp_space space = new_space("arena");
    spawn(space, gold, 1);
    OK(sp_insert(space, spawn(space, gold, 20), tag, NULL, 0));
    FAILS(SP_PROBLEMS, "no component Wet", query(space, gold, SP_WRITE, tag, SP_WITHOUT, meddle, &space));

    sp_schedule schedule;
    OK(sp_schedule_create(&schedule));
    sp_system_desc system = {.struct_size = sizeof system, .name = "cast", .user = &schedule};
    FAILS(SP_INVALID, "either", sp_schedule_add(schedule, &system));
    system.run = give_up;
    OK(sp_schedule_add(schedule, &system));
    FAILS(SP_INVALID, "cast", sp_schedule_add(schedule, &system));
    FAILS(SP_INVALID, "seconds", sp_schedule_run(schedule, &space, 1, -1));
    FAILS(SP_BUSY, "in use", sp_schedule_run(schedule, (sp_space[]){space, space}, 2, 1));
    FAILS(SP_PROBLEMS, "space \"arena\", system cast: out of mana", sp_schedule_run(schedule, &space, 1, 1));

    OK(sp_on_add(space, wet, despawn_at_once, NULL));
    sp_entity soaked;
    FAILS(SP_PROBLEMS, "inside a query or a hook", sp_spawn(space, &(sp_value){wet, sizeof(Number), &(Number){5}}, 1, &soaked));
    CHECK(number(space, soaked, wet) == 5);
    OK(sp_deliver_mail(&space, 1));

    // Views are closed in order, and one that a callback leaves open does not outlast it.
    sp_query reader;
    sp_view outer, inner;
    OK(sp_query_create("", &(sp_term){gold, SP_READ, sizeof(Number)}, 1, &reader));
    OK(sp_query_open(reader, space, &outer)), OK(sp_query_open(reader, space, &inner));
    FAILS(SP_CONFLICT, "opened last", sp_query_close(outer));
    FAILS(SP_BUSY, "query", sp_query_destroy(reader));
    OK(sp_query_close(inner)), OK(sp_query_close(outer));
    FAILS(SP_CONFLICT, "opened last", sp_query_close(outer));
    OK(sp_query_each(reader, space, leave_open, &reader));
    OK(sp_query_destroy(reader));
    OK(sp_schedule_destroy(schedule)), OK(sp_space_destroy(space));
}

// A space has at most 65,535 tables in use, and the core panics beyond that.
static void a_limit_of_the_library(void) {
    sp_value markers[17];
    for (int bit = 0; bit < 17; bit++) {
        char name[] = {'M', (char)('a' + bit), 0};
        markers[bit] = (sp_value){define(name, 0, (sp_field){0}, 0), 0, NULL};
    }
    sp_space space = new_space("zoo");
    sp_status status = SP_OK;
    for (int set = 0; set < 1 << 17 && status == SP_OK; set++) {
        sp_value chosen[17];
        size_t count = 0;
        for (int bit = 0; bit < 17; bit++) if (set >> bit & 1) chosen[count++] = markers[bit];
        status = sp_spawn(space, chosen, count, NULL);
    }
    FAILS(SP_PANIC, "tables", status);
    OK(sp_space_destroy(space));
}

int main(void) {
    define_types();
    handles_and_pointers();
    descriptions();
    reloads();
    calls_at_the_wrong_time();
    a_limit_of_the_library();
}
