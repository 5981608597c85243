// Scene files, with types from C and types of their own.
#include "world.h"

static void write_scene(const char *gold_value) {
    FILE *file = fopen("harbour.xml", "w");
    CHECK(file != NULL);
    fprintf(file,
            "<scene><component name='Tide'><field name='height' type='float'/></component>\n"
            "<prefab name='Chest'><Gold value='%s'/><Health value='3'/></prefab>\n"
            "<entity name='quay' prefab='Chest'><Transform translation='4 0 -2'/><Tide height='2'/></entity>\n"
            "<entity name='buoy'/></scene>\n",
            gold_value);
    fclose(file);
}

int main(void) {
    sp_content content;
    FAILS(SP_INVALID, "nowhere", sp_content_open("nowhere", &content));
    OK(sp_content_open(".", &content));
    define_types();
    write_scene("10");
    const char *file = "harbour.xml";
    OK(sp_content_load(content, &file, 1));

    sp_space space = new_space("harbour");
    sp_entity top[2], chest;
    size_t count;
    OK(sp_spawn_scene(content, space, file, top, 2, &count));
    sp_affine place;
    OK(sp_world_transform(space, top[0], &place));
    CHECK(count == 2 && number(space, top[0], gold) == 10 && place.translation.x == 4);
    FAILS(SP_INVALID, "quay", sp_spawn_scene(content, space, file, top, 2, &count));
    FAILS(SP_NOT_FOUND, "did you mean", sp_spawn_prefab(content, space, "Chast", &chest));
    OK(sp_spawn_prefab(content, space, "Chest", &chest));
    OK(sp_set(space, chest, health, &(Number){1}, sizeof(Number)));
    char warnings[8];
    OK(sp_content_warnings(content, warnings, sizeof warnings, &count));
    CHECK(count == 1 && warnings[0] == 0);

    bool changed;
    OK(sp_content_reload(content, &changed));
    CHECK(!changed);
    write_scene("much");
    FAILS(SP_INVALID, "harbour.xml:2:", sp_content_reload(content, &changed));
    write_scene("25");
    OK(sp_content_reload(content, &changed));
    OK(sp_content_refresh(content, space));
    CHECK(changed && number(space, chest, gold) == 25 && number(space, chest, health) == 1);

    sp_space loaded;
    OK(sp_save_file(&space, 1, "harbour.save"));
    OK(sp_load_file("harbour.save", &loaded, 1, &count));
    CHECK(checksum(loaded) == checksum(space));
    OK(sp_content_destroy(content));
    FAILS(SP_BAD_SAVE, "Tide", sp_load_file("harbour.save", &loaded, 1, &count));
    FAILS(SP_DEAD, "content", sp_content_refresh(content, space));
}
