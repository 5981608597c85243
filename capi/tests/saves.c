// Writes a save for `examples/matching_types.rs`, or reads the one that that program has written back.
// Usage: test_saves write|read FILE
#include "check.h"

typedef struct { float x, y; } Point;
typedef struct { uint32_t coins; } Gold;
typedef struct { char name[12]; bool alive; int16_t level; double mana; Point path[2]; sp_entity pet; } Hero;

static sp_type define(const char *name, size_t size, const sp_field *fields, size_t count) {
    sp_type_desc desc = {.struct_size = sizeof desc, .name = name, .size = size, .fields = fields, .field_count = count};
    sp_type type;
    OK(sp_type_define(&desc, &type));
    return type;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    if (!strcmp(argv[1], "read")) {
        // No type is defined yet, so the save opens only if unknown types are kept.
        sp_space tool;
        FAILS(SP_BAD_SAVE, "Gold, Hero, Tame", sp_load_file(argv[2], &tool, 1, &(size_t){0}));
        OK(sp_load_file_keep_unknown(argv[2], &tool, 1, &(size_t){0}));
        OK(sp_space_destroy(tool));
    }
    sp_field point_fields[] = {SP_FIELD(Point, x, SP_FLOAT), SP_FIELD(Point, y, SP_FLOAT)};
    sp_type point = define("Point", sizeof(Point), point_fields, 2), tame = define("Tame", 0, NULL, 0);
    sp_type gold = define("Gold", sizeof(Gold), &(sp_field){NULL, 0, sizeof(uint32_t), SP_UINT, 0, 0}, 1);
    sp_field hero_fields[] = {
        SP_FIELD(Hero, name, SP_TEXT), SP_FIELD(Hero, alive, SP_BOOL), SP_FIELD(Hero, level, SP_INT), SP_FIELD(Hero, mana, SP_FLOAT),
        {"path", offsetof(Hero, path), sizeof(Point[2]), SP_STRUCT, point, 2}, SP_FIELD(Hero, pet, SP_ENTITY),
    };
    sp_type hero_type = define("Hero", sizeof(Hero), hero_fields, COUNT(hero_fields));

    sp_space space;
    sp_entity entity;
    Hero hero = {"mage", true, -3, 0.1, {{1, 2}, {3, 4}}, {0, 0}};
    Gold purse = {70};
    uint64_t sum;
    if (!strcmp(argv[1], "write")) {
        OK(sp_space_create("tower", &space));
        OK(sp_spawn(space, (sp_value[]){SP_VALUE(gold, purse), {tame, 0, NULL}}, 2, &hero.pet));
        OK(sp_spawn(space, (sp_value[]){SP_VALUE(hero_type, hero), {SP_TYPE_TRANSFORM, 0, NULL}}, 2, &entity));
        OK(sp_set_name(space, entity, "hero"));
        OK(sp_save_file(&space, 1, argv[2]));
    } else {
        sp_transform transform;
        bool is_tame;
        OK(sp_load_file(argv[2], &space, 1, &(size_t){0}));
        OK(sp_find(space, "/hero", &entity));
        OK(sp_get(space, entity, hero_type, &hero, sizeof hero));
        OK(sp_get(space, entity, SP_TYPE_TRANSFORM, &transform, sizeof transform));
        OK(sp_get(space, hero.pet, gold, &purse, sizeof purse));
        OK(sp_has(space, hero.pet, tame, &is_tame));
        CHECK(!strcmp(hero.name, "archmage") && hero.alive && hero.level == 9 && hero.mana == 0.1 && hero.path[1].y == 40);
        CHECK(purse.coins == 71 && is_tame && transform.scale.y == 2 && transform.rotation[3] == 1);
    }
    OK(sp_checksum(space, &sum));
    printf("%llu\n", (unsigned long long)sum);
    OK(sp_space_destroy(space));
}
