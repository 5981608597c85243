// Skeletons and clips from code and from a file, and the characters that play them.
#include "world.h"

static bool near(float a, float b) { return a - b < 0.001f && b - a < 0.001f; }

static sp_animations animations;

static sp_vec3 joint_at(sp_space space, sp_entity character, size_t joint) {
    sp_affine pose[2];
    size_t count;
    OK(sp_get_pose(animations, space, character, pose, 2, &count));
    CHECK(joint < count);
    return pose[joint].translation;
}

static void declare(void) {
    const sp_joint joints[] = {{"hips", -1, {.translation = {0, 1, 0}}}, {"hand", 0, {.translation = {0, 1, 0}}}};
    OK(sp_declare_skeleton(animations, "knight", joints, 2));
    FAILS(SP_INVALID, "hand", sp_declare_skeleton(animations, "broken", &joints[1], 1));
    const float times[] = {0, 1}, forward[] = {0, 1, 0, 4, 1, 0}, upward[] = {0, 1, 0, 0, 3, 0};
    OK(sp_declare_clip(animations, "walk", &(sp_channel){"hips", SP_TRANSLATION, SP_LINEAR, times, 2, forward, 6}, 1, &(sp_clip_mark){"step", 0.4f}, 1));
    sp_channel wave = {"hand", SP_TRANSLATION, SP_LINEAR, times, 2, upward, 6};
    OK(sp_declare_clip(animations, "wave", &wave, 1, NULL, 0));
    wave.value_count = 5;
    FAILS(SP_INVALID, "channel", sp_declare_clip(animations, "broken", &wave, 1, NULL, 0));
}

static void characters(sp_schedule schedule) {
    sp_space space = new_space("yard"), loaded;
    sp_entity knight = spawn(space, gold, 0), sword = spawn(space, gold, 0), runner = spawn(space, gold, 0);
    OK(sp_set_animator(space, knight, "knight", NULL));
    OK(sp_set_animator(space, runner, "knight", "hips"));
    OK(sp_set_parent(space, sword, knight));
    OK(sp_set_socket(space, sword, "hand", &(sp_transform){.translation = {0, 0, 1}}));
    sp_layer walk = {.struct_size = sizeof walk, .clip = "walk"};
    OK(sp_play(space, knight, &walk, 0));
    OK(sp_blend(space, knight, &(sp_layer){.struct_size = sizeof walk, .clip = "wave", .mask = "hand", .once = true}, 0));
    walk.speed = 0.5f;
    OK(sp_play(space, runner, &walk, 0));
    FAILS(SP_NOT_FOUND, "Animator", sp_play(space, sword, &walk, 0));
    sp_clip_event events[4];
    size_t count;
    OK(sp_read_marks(space, "sound", events, 4, &count));
    OK(sp_read_clip_ends(space, "sound", events, 4, &count));

    OK(sp_schedule_run(schedule, &space, 1, 0.5f));
    CHECK(near(joint_at(space, knight, 0).x, 2) && near(joint_at(space, knight, 1).y, 3) && near(joint_at(space, runner, 0).x, 0));
    sp_affine world;
    OK(sp_world_transform(space, sword, &world));
    CHECK(near(world.translation.x, 2) && near(world.translation.y, 3) && near(world.translation.z, 1));
    OK(sp_world_transform(space, runner, &world));
    CHECK(near(world.translation.x, 1));
    OK(sp_read_marks(space, "sound", events, 4, &count));
    CHECK(count == 1 && same(events[0].entity, knight) && !strcmp(events[0].clip, "walk") && !strcmp(events[0].mark, "step"));

    OK(sp_stop(space, knight, "walk", 0));
    OK(sp_save_file(&space, 1, "yard.save"));
    OK(sp_load_file("yard.save", &loaded, 1, &count));
    OK(sp_schedule_run(schedule, (sp_space[]){space, loaded}, 2, 0.75f));
    CHECK(checksum(loaded) == checksum(space) && near(joint_at(space, knight, 1).x, 0) && near(joint_at(space, knight, 1).y, 4));
    OK(sp_read_clip_ends(space, "sound", events, 4, &count));
    CHECK(count == 1 && !strcmp(events[0].clip, "wave") && !events[0].mark);

    // An engine that skins by itself still gets a character's instance.
    sp_batcher batcher;
    sp_draw_list list;
    sp_camera camera = {.struct_size = sizeof camera, .eye = {0, 0, 9}, .fov_y = 1, .aspect = 1, .near_plane = 1};
    OK(sp_batcher_create(&batcher));
    OK(sp_declare_mesh(batcher, "armour", 1));
    OK(sp_declare_material(batcher, "steel", 1, false));
    OK(sp_set_model(space, &knight, 1, "armour", "steel", 0xffffffff));
    FAILS(SP_PROBLEMS, "knight", sp_batch(batcher, &camera, &space, NULL, 1, &list));
    OK(sp_declare_animations(batcher, animations));
    OK(sp_batch(batcher, &camera, &space, NULL, 1, &list));
    CHECK(list.instance_count == 1);

    walk.clip = "wlak";
    OK(sp_play(space, knight, &walk, 0));
    FAILS(SP_PROBLEMS, "wlak", sp_schedule_run(schedule, &space, 1, 0.1f));
}

static void from_a_file(sp_schedule schedule) {
    // The buffer has the times 0 and 1, and then the translations (0, 0, 0) and (0, 2, 0).
    FILE *file = fopen("lift.gltf", "w");
    CHECK(file != NULL);
    fputs("{\"asset\":{\"version\":\"2.0\"},\"scenes\":[{\"nodes\":[0]}],\"nodes\":[{\"name\":\"cabin\"}],"
          "\"buffers\":[{\"byteLength\":32,\"uri\":\"data:application/octet-stream;base64,AAAAAAAAgD8AAAAAAAAAAAAAAAAAAAAAAAAAQAAAAAA=\"}],"
          "\"bufferViews\":[{\"buffer\":0,\"byteLength\":32}],"
          "\"accessors\":[{\"bufferView\":0,\"componentType\":5126,\"count\":2,\"type\":\"SCALAR\",\"min\":[0],\"max\":[1]},"
          "{\"bufferView\":0,\"byteOffset\":8,\"componentType\":5126,\"count\":2,\"type\":\"VEC3\"}],"
          "\"animations\":[{\"name\":\"Rise\",\"samplers\":[{\"input\":0,\"output\":1}],"
          "\"channels\":[{\"sampler\":0,\"target\":{\"node\":0,\"path\":\"translation\"}}]}]}",
          file);
    fclose(file);
    FAILS(SP_INVALID, "nowhere.glb", sp_animations_load(animations, "nowhere.glb"));
    OK(sp_animations_load(animations, "lift.gltf"));
    OK(sp_schedule_add_animation(schedule, animations));

    sp_space space = new_space("tower");
    sp_entity lift = spawn(space, gold, 0);
    OK(sp_set_animator(space, lift, "lift.gltf#skeleton", NULL));
    OK(sp_play(space, lift, &(sp_layer){.struct_size = sizeof(sp_layer), .clip = "Rise"}, 0));
    OK(sp_schedule_run(schedule, &space, 1, 0.25f));
    size_t cabin;
    OK(sp_find_joint(animations, "lift.gltf#skeleton", "cabin", &cabin));
    CHECK(near(joint_at(space, lift, cabin).y, 0.5f));
}

int main(void) {
    define_types();
    OK(sp_animations_create(&animations));
    declare();
    sp_schedule schedule;
    OK(sp_schedule_create(&schedule));
    OK(sp_schedule_add_animation(schedule, animations));
    OK(sp_system_every(schedule, "advance_animators", 0.25f));
    characters(schedule);
    from_a_file(schedule);
}
