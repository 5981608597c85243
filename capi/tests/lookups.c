// Compares look-ups by value with a linear search, while a space changes at random.
#include "world.h"

typedef struct { int8_t x; int64_t y; char layer[4]; } Cell;

enum { MOST = 64 };
static sp_space dice;

static int64_t roll(int64_t count) {
    int64_t drawn;
    OK(sp_random_int(dice, 0, count - 1, &drawn));
    return drawn;
}

// Neither the padding nor what follows the end of the text may matter.
static void fill(Cell *cell) {
    memset(cell, (int)roll(256), sizeof *cell);
    cell->x = (int8_t)roll(2), cell->y = -roll(2);
    strcpy(cell->layer, roll(2) ? "a" : "ab");
}

static void compare(sp_space space, sp_type type, const sp_entity *entities) {
    Cell wanted, own;
    fill(&wanted);
    sp_entity found[2 * MOST];
    size_t count, expected = 0;
    OK(sp_lookup(space, type, &wanted, sizeof wanted, found, COUNT(found), &count));
    for (size_t i = 0; i < MOST; i++) {
        if (sp_get(space, entities[i], type, &own, sizeof own) != SP_OK) continue;
        if (own.x != wanted.x || own.y != wanted.y || strcmp(own.layer, wanted.layer)) continue;
        size_t listed = 0;
        for (size_t at = 0; at < count; at++) listed += same(found[at], entities[i]);
        CHECK(listed == 1);
        expected++;
    }
    CHECK(count == expected);
}

static void play(const char *name, uint32_t flags) {
    sp_field fields[] = {SP_FIELD(Cell, x, SP_INT), SP_FIELD(Cell, y, SP_INT), SP_FIELD(Cell, layer, SP_TEXT)};
    sp_type type;
    OK(sp_type_define(&(sp_type_desc){.struct_size = sizeof(sp_type_desc), .name = name, .size = sizeof(Cell), .fields = fields, .field_count = 3, .flags = flags}, &type));
    sp_space space = new_space("board"), snapshot, fork;
    sp_entity entities[MOST] = {{0}}, remembered[MOST] = {{0}};
    OK(sp_snapshot(space, &snapshot));
    Cell cell;
    for (int turn = 0; turn < 1500; turn++) {
        sp_entity *entity = &entities[roll(MOST)];
        bool is_alive;
        OK(sp_is_alive(space, *entity, &is_alive));
        fill(&cell);
        int64_t move = roll(40);
        if (move == 0) {
            OK(sp_restore(snapshot, space));
            memcpy(remembered, entities, sizeof entities);
        } else if (move == 1) {
            OK(sp_restore(space, snapshot));
            memcpy(entities, remembered, sizeof entities);
        } else if (!is_alive) {
            OK(sp_spawn(space, &(sp_value)SP_VALUE(type, cell), 1, entity));
        } else if (move < 20) {
            OK(sp_insert(space, *entity, type, &cell, sizeof cell));
        } else if (move < 27) {
            sp_remove(space, *entity, type);
        } else if (move < 33) {
            OK(sp_insert(space, *entity, move % 2 ? tag : SP_TYPE_DISABLED, NULL, 0));
        } else {
            OK(sp_despawn(space, *entity));
        }
        compare(space, type, entities);
    }
    OK(sp_fork(space, &fork));
    compare(fork, type, entities);

    OK(sp_spawn(space, &(sp_value)SP_VALUE(type, cell), 1, entities));
    FAILS(SP_INVALID, "in place", sp_set(space, entities[0], type, &cell, sizeof cell));
}

int main(void) {
    define_types();
    dice = new_space("dice");
    play("Cell", SP_INDEXED);
    play("SparseCell", SP_INDEXED | SP_SPARSE | SP_TRACKED);

    size_t count;
    sp_type type;
    FAILS(SP_INVALID, "not indexed", sp_lookup(dice, gold, &(Number){1}, sizeof(Number), NULL, 0, &count));
    sp_field real = {"x", 0, sizeof(float), SP_FLOAT, 0, 0};
    FAILS(SP_INVALID, "indexed", sp_type_define(&(sp_type_desc){.struct_size = sizeof(sp_type_desc), .name = "Real", .size = sizeof(float), .fields = &real, .field_count = 1, .flags = SP_INDEXED}, &type));
}
