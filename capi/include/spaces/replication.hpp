// Replication from a server's spaces to its clients' spaces. It needs the layer `replication`.
#ifndef SPACES_REPLICATION_HPP
#define SPACES_REPLICATION_HPP

#include "core.hpp"

namespace spaces {

/// A marker on each entity that a client's `replica` has copied from the server.
struct replicated {};
/// A marker on each replicated entity that is the client's own.
struct owned {};
template <> inline constexpr sp_type type_of<replicated> = SP_TYPE_REPLICATED;
template <> inline constexpr sp_type type_of<owned> = SP_TYPE_OWNED;

namespace detail {

/// Calls a C function whose last parameters are a type, the data and its size. The caller keeps ownership of the
/// message.
template <class T, class Function, class... A> void lend(const T &message, Function function, A... arguments) {
    const T *box = std::addressof(message);
    check(function(arguments..., id<T>(), is_boxed<T> ? static_cast<const void *>(&box) : box, size_of<T>));
}

/// Calls a function whose last parameters are an sp_write_fn and its `user`.
template <class Write, class Function, class... A> void write_to(Write write, Function function, A... arguments) {
    const sp_write_fn pass = [](const void *bytes, size_t size, void *user) { return guarded([&] { (*static_cast<Write *>(user))(bytes, size); }); };
    check(function(arguments..., pass, &write));
}

}  // namespace detail

/// The types that a server and its clients exchange: `spaces::protocol({{spaces::type_of<Health>, SP_ROLE_STATE}})`.
class protocol {
public:
    explicit protocol(const std::vector<sp_protocol_item> &items, const std::vector<sp_quantised> &quantised = {}, size_t packet_size = 0) {
        check(sp_protocol_create(items.data(), items.size(), quantised.data(), quantised.size(), packet_size, &own_.handle));
    }
    operator sp_protocol() const { return own_.handle; }

private:
    detail::owner<sp_protocol, sp_protocol_destroy> own_;
};

/// The server's end of one client's connection.
class feed {
public:
    explicit feed(const protocol &agreed) { check(sp_feed_create(agreed, &own_.handle)); }
    operator sp_feed() const { return own_.handle; }

    void watch(const std::vector<entity> &all) { check(sp_feed_watch(*this, all.data(), all.size())); }
    void watch_all() { check(sp_feed_watch_all(*this)); }
    void own(const std::vector<entity> &all) { check(sp_feed_own(*this, all.data(), all.size())); }
    void set_budget(size_t bytes) { check(sp_feed_set_budget(*this, bytes)); }
    void set_priority(entity target, float priority) { check(sp_feed_set_priority(*this, target, priority)); }
    bool is_connected() const { return detail::result<bool>(sp_feed_is_connected, own_.handle); }

    void receive(const void *bytes, size_t size) { check(sp_feed_receive(*this, bytes, size)); }
    void apply_input(space_ref space) { check(sp_feed_apply_input(*this, space)); }
    /// Makes the next packets. For many feeds, `serve` is faster.
    void update(sp_space space) { check(sp_serve(&own_.handle, &space, 1)); }
    /// Calls a function with the `const void *` and the size of each packet to send.
    template <class Function> void packets(Function function) const { detail::write_to(std::move(function), sp_feed_packets, own_.handle); }

    template <class Event> void send(const Event &event) { detail::lend(event, sp_feed_send, own_.handle); }
    /// The requests of one type that have arrived, oldest first.
    template <class Request> std::vector<Request> take() {
        std::vector<Request> all;
        const auto keep = [&](const void *request, size_t) { all.push_back(std::move(detail::value_at<Request>(request))); };
        detail::write_to(keep, sp_feed_take, own_.handle, detail::id<Request>(), detail::size_of<Request>);
        return all;
    }

private:
    detail::owner<sp_feed, sp_feed_destroy> own_;
};

/// Makes the next packets of many feeds, in parallel. `feeds[i]` replicates the space at position `i`.
inline void serve(const std::vector<sp_feed> &feeds, const space_list &all) {
    if (feeds.size() != all.size()) throw error(SP_INVALID, "each feed needs one space");
    check(sp_serve(feeds.data(), all.data(), all.size()));
}

/// The client's end of its connection.
class replica {
public:
    explicit replica(const protocol &agreed) { check(sp_replica_create(agreed, &own_.handle)); }
    operator sp_replica() const { return own_.handle; }

    bool is_connected() const { return detail::result<bool>(sp_replica_is_connected, own_.handle); }
    void receive(const void *bytes, size_t size) { check(sp_replica_receive(*this, bytes, size)); }
    void apply(space_ref space) { check(sp_replica_apply(*this, space)); }
    /// Calls a function with the `const void *` and the size of each packet to send. Call it once in each step.
    template <class Function> void packets(Function function) { detail::write_to(std::move(function), sp_replica_packets, own_.handle); }

    template <class Request> void send(const Request &request) { detail::lend(request, sp_replica_send, own_.handle); }
    template <class Input> void input(space_ref space, const Input &done) { detail::lend(done, sp_replica_input, own_.handle, space); }
    /// Turns on client-side prediction with these systems: see sp_replica_predict.
    void predict(schedule systems, float seconds) {
        check(sp_replica_predict(*this, systems, seconds));
        predictor_ = std::move(systems);
    }

private:
    /// The replica owns the schedule's systems, but this object still owns their C++ functions.
    std::optional<schedule> predictor_;
    detail::owner<sp_replica, sp_replica_destroy> own_;
};

}  // namespace spaces

#endif
