// A server and two clients in one process, whose packets are handed over by calls and of which a third are lost.
#include "world.h"

typedef struct { sp_space space; sp_feed feed; sp_replica replica; } Client;

static sp_space server;
static Client clients[2];
static sp_type secret, stride, cheer;
static unsigned packets;

static bool is_lost(void) { return ++packets * 2654435761u % 97 < 32; }

static sp_status to_server(const void *bytes, size_t size, void *client) {
    return is_lost() ? SP_OK : sp_feed_receive(((Client *)client)->feed, bytes, size);
}

static sp_status to_client(const void *bytes, size_t size, void *client) {
    CHECK(size <= 300);
    return is_lost() ? SP_OK : sp_replica_receive(((Client *)client)->replica, bytes, size);
}

static sp_status walk(const sp_chunk *chunk, void *user) {
    (void)user;
    for (size_t i = 0; i < chunk->count; i++) ((Number *)chunk->columns[0])[i].value += ((Number *)chunk->columns[1])[i].value;
    return SP_OK;
}

static sp_schedule walking(void) {
    sp_schedule schedule;
    OK(sp_schedule_create(&schedule));
    sp_term terms[] = {{health, SP_WRITE, sizeof(Number)}, {stride, SP_READ, sizeof(Number)}};
    OK(sp_schedule_add(schedule, &(sp_system_desc){.struct_size = sizeof(sp_system_desc), .name = "walk", .terms = terms, .term_count = 2, .each = walk}));
    return schedule;
}

static void exchange(sp_schedule schedule) {
    for (int step = 0; step < 60; step++) {
        for (Client *client = clients; client < clients + 2; client++) {
            OK(sp_replica_packets(client->replica, to_server, client));
            OK(sp_feed_apply_input(client->feed, server));
        }
        OK(sp_schedule_run(schedule, &server, 1, 0.1f));
        OK(sp_serve((sp_feed[]){clients[0].feed, clients[1].feed}, (sp_space[]){server, server}, 2));
        for (Client *client = clients; client < clients + 2; client++) {
            OK(sp_feed_packets(client->feed, to_client, client));
            OK(sp_replica_apply(client->replica, client->space));
        }
    }
}

static sp_status answer(const void *request, size_t size, void *expected) {
    CHECK(size == sizeof(Link) && same(((const Link *)request)->target, *(sp_entity *)expected));
    return sp_feed_send(clients[0].feed, cheer, &(Number){5}, sizeof(Number));
}

int main(void) {
    define_types();
    sp_field value = SP_FIELD(Number, value, SP_INT);
    secret = define("Secret", sizeof(Number), value, SP_TRACKED);
    stride = define("Stride", sizeof(Number), value, 0);
    cheer = define("Cheer", sizeof(Number), value, 0);
    sp_type heat = define("Heat", sizeof(float), (sp_field){"kelvin", 0, sizeof(float), SP_FLOAT, 0, 0}, SP_TRACKED);
    const sp_protocol_item items[] = {{health, SP_ROLE_STATE}, {heat, SP_ROLE_STATE}, {secret, SP_ROLE_OWNER_STATE},
                                      {stride, SP_ROLE_INPUT}, {cheer, SP_ROLE_EVENT}, {link_type, SP_ROLE_REQUEST}};
    sp_protocol protocol;
    FAILS(SP_INVALID, "SP_TRACKED", sp_protocol_create(&(sp_protocol_item){gold, SP_ROLE_STATE}, 1, NULL, 0, 0, &protocol));
    FAILS(SP_INVALID, "kelvn", sp_protocol_create(items, COUNT(items), &(sp_quantised){heat, "kelvn", 0.5}, 1, 0, &protocol));
    OK(sp_protocol_create(items, COUNT(items), &(sp_quantised){heat, "kelvin", 0.5}, 1, 300, &protocol));
    server = new_space("arena");
    for (Client *client = clients; client < clients + 2; client++) {
        client->space = new_space("arena");
        OK(sp_feed_create(protocol, &client->feed));
        OK(sp_replica_create(protocol, &client->replica));
    }
    OK(sp_protocol_destroy(protocol));
    OK(sp_feed_set_budget(clients[1].feed, 512));
    OK(sp_replica_predict(clients[0].replica, walking(), 0.1f));

    sp_entity hero = spawn(server, health, 1000), troll, shown;
    for (int32_t i = 1; i <= 100; i++) troll = spawn(server, health, i);
    OK(sp_set_name(server, hero, "hero"));
    OK(sp_insert(server, hero, secret, &(Number){42}, sizeof(Number)));
    OK(sp_insert(server, hero, heat, &(float){300.3f}, sizeof(float)));
    OK(sp_feed_own(clients[0].feed, &hero, 1));
    OK(sp_feed_set_priority(clients[1].feed, troll, 8));
    sp_schedule schedule = walking();
    exchange(schedule);
    bool on_server, on_client;
    OK(sp_feed_is_connected(clients[0].feed, &on_server));
    OK(sp_replica_is_connected(clients[0].replica, &on_client));
    CHECK(on_server && on_client);
    sp_space mine = clients[0].space, other = clients[1].space;
    CHECK(sum(mine, health, 0, 0) == 6050 && sum(other, health, SP_TYPE_REPLICATED, SP_WITH) == 6050);
    CHECK(sum(mine, secret, SP_TYPE_OWNED, SP_WITH) == 42 && sum(other, secret, 0, 0) == 0);
    float kelvin;
    OK(sp_find(mine, "/hero", &shown));
    OK(sp_get(mine, shown, heat, &kelvin, sizeof kelvin));
    CHECK(kelvin == 300.5f);

    // The client acts on its input at once, and the server once it arrives.
    OK(sp_replica_input(clients[0].replica, mine, stride, &(Number){7}, sizeof(Number)));
    CHECK(number(mine, shown, health) == 1007 && number(server, hero, health) == 1000);
    OK(sp_replica_send(clients[0].replica, link_type, &(Link){shown}, sizeof(Link)));
    OK(sp_feed_watch(clients[1].feed, &troll, 1));
    exchange(schedule);
    CHECK(number(mine, shown, health) == 1007 && number(server, hero, health) == 1007 && sum(other, health, 0, 0) == 100);

    Number cheers[2];
    size_t count;
    OK(sp_read_events(mine, cheer, "crowd", cheers, sizeof(Number), 2, &count));
    OK(sp_feed_take(clients[0].feed, link_type, sizeof(Link), answer, &hero));
    OK(sp_feed_watch_all(clients[1].feed));
    exchange(schedule);
    OK(sp_read_events(mine, cheer, "crowd", cheers, sizeof(Number), 2, &count));
    CHECK(count == 1 && cheers[0].value == 5 && sum(other, health, 0, 0) == 6057);

    FAILS(SP_BAD_PACKET, "damaged", sp_feed_receive(clients[0].feed, "not a packet", 12));
    FAILS(SP_INVALID, "Gold", sp_feed_send(clients[0].feed, gold, &(Number){1}, sizeof(Number)));
    OK(sp_feed_destroy(clients[0].feed));
    OK(sp_replica_destroy(clients[0].replica));
    FAILS(SP_DEAD, "replica", sp_replica_apply(clients[0].replica, mine));
}
