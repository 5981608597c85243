// For random lists of types, the fast paths for spawning and for pointers must agree with sp_spawn_batch and sp_get.
#include "world.h"

// There are enough types for their ids to collide in an archetype's map, and enough lists to fill the cache of plans.
enum { TYPES = 70, LARGEST = 80, LISTS = 6000, MOST_VALUES = 6 };

static sp_type types[TYPES];
static size_t sizes[TYPES], quick_hits, planned_spawns;

static uint32_t below(uint32_t limit) {
    static uint32_t seed = 5;
    seed = seed * 1664525 + 1013904223;
    return (seed >> 8) % limit;
}

static void define_many_types(void) {
    const uint32_t flags[] = {0, 0, 0, SP_TRACKED, 0, 0, SP_SPARSE};
    for (size_t i = 0; i < TYPES; i++) {
        const char name[] = {'T', (char)('0' + i / 10), (char)('0' + i % 10), 0};
        sizes[i] = i % 9 == 0 ? 0 : 1 + below(LARGEST);
        types[i] = define(name, sizes[i], (sp_field){"bytes", 0, sizes[i], SP_UINT, 0, sizes[i]}, flags[i % COUNT(flags)]);
    }
}

static sp_status count_call(sp_space space, sp_entity entity, sp_cause cause, void *calls) {
    (void)space, (void)entity, (void)cause;
    ++*(int *)calls;
    return SP_OK;
}

static void check_pointers(sp_space space, sp_entity entity, const sp_value *values, size_t count) {
    for (size_t i = 0; i <= count; i++) {
        // After the entity's own types comes one that it probably lacks.
        size_t position = below(TYPES);
        while (i < count && types[position] != values[i].type) position = (position + 1) % TYPES;
        unsigned char copy[LARGEST];
        const void *pointer;
        const bool has = sp_get(space, entity, types[position], copy, sizes[position]) == SP_OK;
        OK(sp_get_pointer(space, entity, types[position], sizes[position], &pointer));
        const void *quick = sp_try_get_pointer(space, entity, types[position], sizes[position]);
        CHECK((!quick || quick == pointer) && !sp_try_get_pointer(space, entity, types[position], sizes[position] + 1));
        quick_hits += quick != NULL;
        CHECK(has ? pointer && memcmp(pointer, copy, sizes[position]) == 0 : !pointer && i == count);
        if (i < count && values[i].data) CHECK(memcmp(pointer, values[i].data, sizes[position]) == 0);
    }
}

typedef struct { const sp_value *values; size_t count; sp_entity *out; } Request;

static sp_status spawn_in_callback(sp_space space, void *user) {
    const Request *request = user;
    const sp_spawn_plan *plan = below(2) ? sp_plan_spawn(request->values, request->count) : NULL;
    if (!plan) return sp_spawn(space, request->values, request->count, request->out);
    const void *data[MOST_VALUES];
    for (size_t i = 0; i < request->count; i++) data[i] = request->values[i].data;
    planned_spawns++;
    return sp_spawn_planned(space, plan, data, request->out);
}

int main(void) {
    define_many_types();
    unsigned char bytes[4 * LARGEST];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)below(256);
    sp_space singly = new_space("twin"), in_batches = new_space("twin");
    int calls[2] = {0, 0}, spawned = 0, refused = 0;

    for (int list = 0; list < LISTS; list++) {
        if (list == LISTS / 10) {
            OK(sp_on_add(singly, types[1], count_call, &calls[0]));
            OK(sp_on_add(in_batches, types[1], count_call, &calls[1]));
        }
        sp_value values[MOST_VALUES];
        const size_t count = below(8) ? 2 + below(MOST_VALUES - 1) : below(2);
        for (size_t i = 0; i < count; i++) {
            const size_t position = below(TYPES);
            values[i] = (sp_value){types[position], sizes[position] + (below(200) == 0), below(30) ? &bytes[below(3 * LARGEST)] : NULL};
            // With null data, a size of zero is as good as the right one.
            if (!values[i].data && below(2)) values[i].size = 0;
        }
        // The second time, the plan comes from the cache.
        for (int time = 0; time < 2; time++) {
            sp_entity one, other;
            Request request = {values, count, &one};
            const sp_status status = below(2) ? spawn_in_callback(singly, &request) : sp_defer(singly, spawn_in_callback, &request);
            CHECK(status == sp_spawn_batch(in_batches, values, count, 1, &other));
            refused += status != SP_OK;
            if (status != SP_OK) continue;
            spawned++;
            CHECK(one.id == other.id);
            if (list % 8 == 0) check_pointers(singly, one, values, count);
        }
    }
    CHECK(spawned > LISTS && refused > 0 && quick_hits > 1000 && planned_spawns > 1000 && calls[0] > 0 && calls[0] == calls[1]);
    FAILS(SP_INVALID, "`plan` is null", sp_spawn_planned(singly, NULL, NULL, NULL));
    CHECK(checksum(singly) == checksum(in_batches));
    OK(sp_space_destroy(singly)), OK(sp_space_destroy(in_batches));
}
