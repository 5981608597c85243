// Culls a forest with birds over it into a draw list, as an engine does before it calls its own graphics API.
#include <cstdio>
#include <vector>

#include <spaces.hpp>

struct Flight {
    float speed;
};

enum Mesh : uint32_t { TREE, BIRD };
enum Material : uint32_t { PAINT };

static void place(spaces::space_ref space, spaces::entity it, const char *mesh, sp_vec3 at, uint32_t color) {
    space.insert(it, sp_transform{at, 0, {0, 0, 0, 1}, {1, 1, 1}, 0});
    space.insert(it, sp_box{{-0.5f, 0, -0.5f}, {0.5f, 2, 0.5f}});
    space.set_model(it, mesh, "paint", color);
}

int main() try {
    spaces::define<Flight>("Flight", {spaces::field("speed", &Flight::speed)});
    std::vector<spaces::space> world;
    spaces::space_ref forest = world.emplace_back("forest");
    for (int i = 0; i < 10000; i++) {
        sp_vec3 at{float(i % 100 - 50) * 3, 0, float(i / 100 - 50) * 3};
        place(forest, forest.spawn(), "tree", at, 0x2e7d32ff);
        if (i % 7 == 0) place(forest, forest.spawn(Flight{float(i % 5)}), "bird", {at.x, 6, at.z}, 0xffffffff);
    }

    spaces::schedule schedule;
    schedule.add("fly", [](sp_transform &transform, const Flight &flight, const sp_chunk &chunk) {
        transform.translation.x += flight.speed * chunk.delta;
    });
    schedule.run(world, 0.5f);

    spaces::batcher batcher;
    batcher.declare_mesh("tree", TREE);
    batcher.declare_mesh("bird", BIRD);
    batcher.declare_material("paint", PAINT);
    sp_camera camera{sizeof camera, {0, 4, 0}, {0, 3, -10}, {0, 1, 0}, 1.0f, 0, 16.0f / 9, 0.1f, 100};
    sp_draw_list list = batcher.batch(camera, world);

    for (size_t i = 0; i < list.draw_count; i++) {
        const sp_draw &draw = list.draws[i];
        std::printf("draw %u %s, from instance %u\n", draw.instance_count, draw.mesh == TREE ? "trees" : "birds", draw.first_instance);
    }
    std::printf("%zu of %zu objects are in view\n", list.instance_count, forest.size());
} catch (const spaces::error &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
