// Order, rates, states, marks, random numbers, clones, migrations and the calls on many spaces. It needs no layer.
#include "world.h"

static char trace[64];

static sp_status note_letter(sp_space space, void *letter) {
    (void)space;
    CHECK(strlen(trace) + 1 < sizeof trace);
    trace[strlen(trace)] = *(const char *)letter;
    return SP_OK;
}

// A schedule with a system for each letter, which notes that letter when it runs.
static sp_schedule lettered(const char *letters) {
    sp_schedule schedule;
    OK(sp_schedule_create(&schedule));
    for (; *letters; letters++) {
        sp_system_desc desc = {.struct_size = sizeof desc, .name = (char[]){*letters, 0}, .run = note_letter, .user = (void *)letters};
        OK(sp_schedule_add(schedule, &desc));
    }
    return schedule;
}

static const char *step(sp_schedule schedule, sp_space space, float seconds) {
    memset(trace, 0, sizeof trace);
    OK(sp_schedule_run(schedule, &space, 1, seconds));
    return trace;
}

#define SAME_TEXT(a, b) CHECK(strcmp(a, b) == 0)

typedef struct { char bytes[1 << 14]; size_t size; } Save;

static sp_status append(const void *bytes, size_t size, void *user) {
    Save *save = user;
    CHECK(save->size + size <= sizeof save->bytes);
    memcpy(save->bytes + save->size, bytes, size);
    save->size += size;
    return SP_OK;
}

static sp_status reload(sp_space space, sp_space *out) {
    static Save save;
    size_t count;
    save.size = 0;
    OK(sp_save(&space, 1, append, &save));
    return sp_load(save.bytes, save.size, out, 1, &count);
}

static int64_t roll(sp_space dice, int64_t low, int64_t high) {
    int64_t drawn;
    OK(sp_random_int(dice, low, high, &drawn));
    return drawn;
}

static void order(void) {
    sp_space space = new_space("order");
    sp_schedule schedule = lettered("abcd");
    OK(sp_system_before(schedule, "d", "b"));
    SAME_TEXT(step(schedule, space, 0), "adbc");
    FAILS(SP_INVALID, "d", sp_system_after(schedule, "d", "b"));
    FAILS(SP_INVALID, "zz", sp_system_after(schedule, "d", "zz"));
    FAILS(SP_INVALID, "no system", sp_system_after(schedule, "zz", "a"));
    SAME_TEXT(step(schedule, space, 0), "adbc");
    OK(sp_schedule_destroy(schedule));

    // Constraints that are all drawn from one hidden order have no cycle, so the schedule must meet them all.
    for (int round = 0; round < 40; round++) {
        char hidden[] = "abcdefg", pairs[8][2][2] = {{{0}}};
        for (int64_t i = 6; i > 0; i--) {
            int64_t other = roll(space, 0, i);
            char held = hidden[i];
            hidden[i] = hidden[other], hidden[other] = held;
        }
        schedule = lettered("abcdefg");
        for (int i = 0; i < 8; i++) {
            int64_t first = roll(space, 0, 5);
            pairs[i][0][0] = hidden[first], pairs[i][1][0] = hidden[roll(space, first + 1, 6)];
            OK(i % 2 ? sp_system_before(schedule, pairs[i][0], pairs[i][1]) : sp_system_after(schedule, pairs[i][1], pairs[i][0]));
        }
        CHECK(strlen(step(schedule, space, 0)) == 7);
        for (int i = 0; i < 8; i++) CHECK(strstr(trace, pairs[i][0]) < strstr(trace, pairs[i][1]));
        OK(sp_schedule_destroy(schedule));
    }
}

static sp_status note_delta(const sp_chunk *chunk, void *delta) {
    *(float *)delta = chunk->delta;
    return SP_OK;
}

static void rates(void) {
    sp_space space = new_space("rates");
    sp_schedule schedule = lettered("fp");
    float delta = 0;
    spawn(space, gold, 1);
    sp_system_desc desc = {.struct_size = sizeof desc, .name = "delta", .terms = &(sp_term){gold, SP_WITH, 0}, .term_count = 1, .each = note_delta, .user = &delta};
    OK(sp_schedule_add(schedule, &desc));
    OK(sp_system_every(schedule, "p", 0.25f));
    OK(sp_system_every(schedule, "delta", 0.5f));
    SAME_TEXT(step(schedule, space, 0.125f), "f");
    SAME_TEXT(step(schedule, space, 0.875f), "fpppp");
    CHECK(delta == 0.5f);
    OK(sp_set_time_scale(space, 2));
    SAME_TEXT(step(schedule, space, 0.25f), "fpp");
    FAILS(SP_INVALID, "period", sp_system_every(schedule, "p", 0));
    FAILS(SP_INVALID, "clock", sp_set_time_scale(space, -1));
}

static void states(void) {
    // Each size and sign of integer, with the value that needs all its bits.
    const struct { const char *name; size_t size; sp_kind kind; int64_t battle; } kinds[] = {
        {"I8", 1, SP_INT, -128}, {"U8", 1, SP_UINT, 255}, {"I16", 2, SP_INT, -300}, {"U16", 2, SP_UINT, 65535},
        {"I32", 4, SP_INT, -70000}, {"U32", 4, SP_UINT, 4294967295}, {"I64", 8, SP_INT, INT64_MIN}};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        int64_t lobby = 0, battle = kinds[i].battle;
        size_t size = kinds[i].size;
        sp_type phase = define(kinds[i].name, size, (sp_field){"value", 0, size, kinds[i].kind, 0, 0}, 0);
        sp_schedule schedule = lettered("bexl");
        OK(sp_system_in_state(schedule, "b", phase, battle));
        OK(sp_system_on_enter(schedule, "e", phase, battle));
        OK(sp_system_on_exit(schedule, "x", phase, battle));
        OK(sp_system_in_state(schedule, "l", phase, lobby));
        if (size < 8) FAILS(SP_INVALID, "cannot hold", sp_system_in_state(schedule, "l", phase, battle * 100000));
        FAILS(SP_INVALID, "integer", sp_system_in_state(schedule, "l", link_type, 0));

        sp_space copies[3] = {new_space("arena")};
        SAME_TEXT(step(schedule, copies[0], 1), "");
        OK(sp_resource_insert(copies[0], phase, &lobby, size));
        SAME_TEXT(step(schedule, copies[0], 1), "l");
        OK(sp_resource_set(copies[0], phase, &battle, size));
        SAME_TEXT(step(schedule, copies[0], 1), "eb");
        OK(sp_fork(copies[0], &copies[1]));
        OK(reload(copies[0], &copies[2]));
        for (size_t copy = 0; copy < 3; copy++) {
            SAME_TEXT(step(schedule, copies[copy], 1), "b");
            OK(sp_resource_set(copies[copy], phase, &lobby, size));
            SAME_TEXT(step(schedule, copies[copy], 1), "xl");
            CHECK(checksum(copies[copy]) == checksum(copies[0]));
        }
    }
}

// Adds one to every value, and marks only those that reach a multiple of 50.
static sp_status raise_and_mark(const sp_chunk *chunk, void *user) {
    (void)user;
    Number *values = chunk->columns[0];
    for (size_t row = 0; row < chunk->count; row++)
        if (++values[row].value % 50 == 0) OK(sp_chunk_mark(chunk, row, health));
    FAILS(SP_INVALID, "no row", sp_chunk_mark(chunk, chunk->count, health));
    return SP_OK;
}

static void marks(void) {
    sp_space space = new_space("marks"), before;
    sp_entity last;
    for (int32_t i = 0; i < 200; i++) last = spawn(space, health, i);
    sp_query changed;
    OK(sp_query_create("changed", (sp_term[]){{health, SP_READ, sizeof(Number)}, {health, SP_CHANGED, 0}}, 2, &changed));
    int total = 0;
    OK(sp_query_each(changed, space, add_up, &total));
    OK(sp_snapshot(space, &before));
    uint64_t old = checksum(space);

    OK(query(space, health, SP_WRITE_UNMARKED, 0, 0, raise_and_mark, NULL));
    total = 0;
    OK(sp_query_each(changed, space, add_up, &total));
    CHECK(total == 50 + 100 + 150 + 200);
    OK(sp_mark_changed(space, last, health));
    total = 0;
    OK(sp_query_each(changed, space, add_up, &total));
    CHECK(total == 200);
    FAILS(SP_NOT_FOUND, "Gold", sp_mark_changed(space, last, gold));

    // A restore also undoes the writes that were not marked as changed.
    OK(sp_restore(space, before));
    CHECK(checksum(space) == old && sum(space, health, 0, 0) == 199 * 200 / 2);
}

static void random_numbers(void) {
    sp_space space = new_space("dice"), fork, loaded;
    OK(sp_random_seed(space, 7));
    int faces[6] = {0};
    for (int i = 0; i < 600; i++) faces[roll(space, -2, 3) + 2]++;
    for (int face = 0; face < 6; face++) CHECK(faces[face] > 60);
    OK(sp_fork(space, &fork));
    OK(reload(space, &loaded));
    int64_t next = roll(space, INT64_MIN, INT64_MAX);
    CHECK(roll(fork, INT64_MIN, INT64_MAX) == next && roll(loaded, INT64_MIN, INT64_MAX) == next);
    float fraction;
    OK(sp_random_float(space, &fraction));
    CHECK(fraction >= 0 && fraction < 1);
    FAILS(SP_INVALID, "no number", sp_random_int(space, 1, 0, &next));
    FAILS(SP_INVALID, "sp_random_seed", sp_resource_insert(space, SP_TYPE_RANDOM, (char[16]){0}, 16));
}

static void clones(void) {
    sp_space space = new_space("clones");
    sp_entity ship = spawn(space, gold, 5), mast, copy, copied_mast;
    Note text = {duplicate("oak")}, copied_text;
    OK(sp_spawn(space, (sp_value[]){SP_VALUE(link_type, ship), SP_VALUE(note, text)}, 2, &mast));
    OK(sp_set_parent(space, mast, ship));
    OK(sp_clone(space, ship, &copy));
    size_t count;
    OK(sp_get_children(space, copy, &copied_mast, 1, &count));
    Link link;
    OK(sp_get(space, copied_mast, link_type, &link, sizeof link));
    OK(sp_get(space, copied_mast, note, &copied_text, sizeof copied_text));
    CHECK(population(space) == 4 && number(space, copy, gold) == 5 && same(link.target, copy));
    CHECK(copied_text.text != text.text && strcmp(copied_text.text, "oak") == 0);
    OK(sp_despawn(space, copy));
    FAILS(SP_DEAD, "", sp_clone(space, copy, NULL));
}

static void many_spaces(void) {
    enum { SPACES = 600, MOST = 4 * SPACES };
    static sp_space spaces[SPACES];
    static Number values[MOST], scores[SPACES];
    static size_t offsets[SPACES + 1];
    static uint64_t seeds[SPACES];
    sp_space source = new_space("source");
    const sp_type types[] = {gold, health, wet};
    for (size_t i = 0; i < SPACES; i++) {
        spaces[i] = new_space("pond"), seeds[i] = i % 2, scores[i].value = (int32_t)i;
        OK(sp_resource_insert(spaces[i], gold, NULL, 0));
        for (size_t kind = 0; kind < 3; kind++) {
            for (int64_t left = roll(source, 0, 4); left > 0; left--) {
                sp_entity entity = spawn(spaces[i], types[kind], (int32_t)roll(source, 1, 99));
                if (left % 2) OK(sp_insert(spaces[i], entity, left == 1 ? tag : SP_TYPE_DISABLED, NULL, 0));
            }
        }
    }
    for (size_t kind = 0; kind < 3; kind++) {
        size_t count, again;
        OK(sp_gather(spaces, SPACES, types[kind], NULL, sizeof(Number), 0, &count, NULL));
        Number few[3];
        OK(sp_gather(spaces, SPACES, types[kind], few, sizeof(Number), 3, &again, NULL));
        OK(sp_gather(spaces, SPACES, types[kind], values, sizeof(Number), MOST, &again, offsets));
        CHECK(count > SPACES && again == count && offsets[SPACES] == count && memcmp(few, values, sizeof few) == 0);
        for (size_t at = 0; at < count; at++) values[at].value *= 2;
        FAILS(SP_INVALID, "and not", sp_scatter(spaces, SPACES, types[kind], values, sizeof(Number), count - 1));
        for (int is_scattered = 0; is_scattered < 2; is_scattered++) {
            for (size_t i = 0; i < SPACES; i++) {
                int doubled = 0;
                for (size_t at = offsets[i]; at < offsets[i + 1]; at++) doubled += values[at].value;
                CHECK(sum(spaces[i], types[kind], 0, 0) * (is_scattered ? 1 : 2) == doubled);
            }
            OK(sp_scatter(spaces, SPACES, types[kind], values, sizeof(Number), count));
        }
    }
    OK(sp_scatter_resource(spaces, SPACES, gold, scores, sizeof(Number)));
    FAILS(SP_NOT_FOUND, "pond", sp_gather_resource(spaces, SPACES, health, values, sizeof(Number)));

    sp_entity hero = spawn(source, health, 9);
    OK(sp_reset(spaces, SPACES, source, &gold, 1));
    OK(sp_gather_resource(spaces, SPACES, gold, values, sizeof(Number)));
    CHECK(memcmp(values, scores, sizeof scores) == 0 && population(spaces[7]) == 1 && sum(spaces[7], health, 0, 0) == 9);
    FAILS(SP_FOREIGN, "", sp_despawn(spaces[7], hero));

    OK(sp_fork_into(spaces, SPACES, source, seeds));
    CHECK(number(spaces[7], hero, health) == 9);
    CHECK(checksum(spaces[0]) == checksum(spaces[2]) && checksum(spaces[0]) != checksum(spaces[1]));
    FAILS(SP_BUSY, "", sp_fork_into(spaces, SPACES, spaces[3], seeds));
}

typedef struct { int32_t minutes; sp_entity owner; } OldTimer;
typedef struct { sp_entity owner; double seconds; } Timer;

static sp_status to_seconds(const void *before, void *after, void *user) {
    (void)user;
    const OldTimer *old = before;
    *(Timer *)after = (Timer){old->owner, old->minutes * 60.0};
    return old->minutes < 0 ? sp_fail("time runs backwards") : SP_OK;
}

static sp_status add_one(const void *before, void *after, void *user) {
    (void)user;
    *(Timer *)after = *(const Timer *)before;
    ((Timer *)after)->seconds++;
    return SP_OK;
}

static sp_type define_pair(const char *name, size_t size, sp_field a, sp_field b) {
    sp_type_desc desc = {.struct_size = sizeof desc, .name = name, .size = size, .fields = (sp_field[]){a, b}, .field_count = 2};
    sp_type type;
    OK(sp_type_define(&desc, &type));
    return type;
}

static sp_type define_old_timer(const char *name) {
    return define_pair(name, sizeof(OldTimer), (sp_field)SP_FIELD(OldTimer, minutes, SP_INT), (sp_field)SP_FIELD(OldTimer, owner, SP_ENTITY));
}

// Acts as an earlier release of the game, in which the type had another name.
static void write_old_saves(void) {
    sp_type old = define_old_timer("Clock");
    sp_space space = new_space("kitchen");
    sp_entity oven = spawn(space, gold, 1);
    OK(sp_set_name(space, oven, "oven"));
    OK(sp_insert(space, oven, old, &(OldTimer){3, oven}, sizeof(OldTimer)));
    OK(sp_save_file(&space, 1, "old.save"));
    OK(sp_insert(space, oven, old, &(OldTimer){-3, oven}, sizeof(OldTimer)));
    OK(sp_save_file(&space, 1, "backwards.save"));
}

static void migrations(const char *program) {
    char command[4096];
    snprintf(command, sizeof command, "\"%s\" old", program);
    CHECK(system(command) == 0);

    OK(sp_type_history("Timer", 2, (const char *[]){"Clock"}, 1));
    sp_type timer = define_pair("Timer", sizeof(Timer), (sp_field)SP_FIELD(Timer, owner, SP_ENTITY), (sp_field)SP_FIELD(Timer, seconds, SP_FLOAT));
    OK(sp_type_history("Timer", 2, (const char *[]){"Clock"}, 1));
    FAILS(SP_INVALID, "before it is defined", sp_type_history("Timer", 3, NULL, 0));
    FAILS(SP_INVALID, "version 2", sp_type_migration(timer, 2, timer, timer, add_one, NULL));

    sp_space loaded, again;
    size_t count;
    OK(sp_type_migration(timer, 1, timer, timer, add_one, NULL));
    FAILS(SP_BAD_SAVE, "no migration from version 0", sp_load_file("old.save", &loaded, 1, &count));
    OK(sp_type_migration(timer, 0, define_old_timer("Timer0"), timer, to_seconds, NULL));
    FAILS(SP_BAD_SAVE, "time runs backwards", sp_load_file("backwards.save", &loaded, 1, &count));
    OK(sp_load_file("old.save", &loaded, 1, &count));
    sp_entity oven;
    Timer now;
    OK(sp_find(loaded, "/oven", &oven));
    OK(sp_get(loaded, oven, timer, &now, sizeof now));
    CHECK(now.seconds == 181 && same(now.owner, oven));
    OK(reload(loaded, &again));
    CHECK(checksum(again) == checksum(loaded));
}

int main(int argument_count, char **arguments) {
    define_types();
    if (argument_count > 1) {
        write_old_saves();
        return 0;
    }
    order();
    rates();
    states();
    marks();
    random_numbers();
    clones();
    many_spaces();
    migrations(arguments[0]);
#ifdef ECS_ALONE
    FAILS(SP_DEAD, "SPACES_SPATIAL", sp_spawn(new_space("flat"), &(sp_value){SP_TYPE_TRANSFORM, 0, NULL}, 1, NULL));
#endif
}
