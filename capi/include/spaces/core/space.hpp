// A space, and all that can be done to one.
#ifndef SPACES_CORE_SPACE_HPP
#define SPACES_CORE_SPACE_HPP

#include <initializer_list>

#include "query.hpp"

namespace spaces {

/// Why a hook is called: see sp_cause.
enum class cause : sp_cause {
    life = SP_CAUSE_LIFE,
    component = SP_CAUSE_COMPONENT,
    replace = SP_CAUSE_REPLACE,
    transfer = SP_CAUSE_TRANSFER,
    rebuild = SP_CAUSE_REBUILD,
};

class space;

/// A non-owning reference to a space. It converts to an sp_space, for use with spaces.h.
///
/// A reference or a pointer to a component is valid until the space's structure changes, that is, which entities exist
/// and which components, names and parents they have. Finish writing through it before the space is next queried,
/// copied, hashed or saved, or the write may be missed. No other thread may change the space while you use it.
class space_ref {
public:
    space_ref(sp_space handle = {}) : handle_(handle) {}
    operator sp_space() const { return handle_; }
    friend bool operator==(space_ref a, space_ref b) { return a.handle_.id == b.handle_.id; }
    friend bool operator!=(space_ref a, space_ref b) { return !(a == b); }

    // The whole space.

    std::string name() const { return list<char>(sp_space_name).data(); }
    size_t size() const { return result<size_t>(sp_space_count); }
    sp_time time() const { return result<sp_time>(sp_space_time); }
    uint64_t checksum() const { return result<uint64_t>(sp_checksum); }
    void clear() const { check(sp_space_clear(handle_)); }
    void restore(space_ref from) const { check(sp_restore(handle_, from)); }
    space fork() const;
    space snapshot() const;
    /// Replaces this space's state with that of a loaded space. This space keeps its own name and hooks.
    void replace(space &&loaded) const;

    // Entities.

    template <class... T> entity spawn(T... components) const { return spawn_parcels(detail::parcel<T>(components)...); }
    /// Spawns one entity for each index of some arrays of equal length, one array for each component. Pass a marker (an
    /// empty class) as a single value, which every entity gets.
    template <class... Arrays> std::vector<entity> spawn_batch(const Arrays &...arrays) const {
        static_assert((!std::is_empty_v<Arrays> || ...), "spawn_batch needs at least one array");
        return spawn_columns(detail::column<Arrays>(arrays)...);
    }
    void despawn(entity target) const { check(sp_despawn(handle_, target)); }
    bool contains(entity target) const { return result<bool>(sp_is_alive, target); }
    /// Moves an entity and its descendants to another space, and returns its new handle.
    entity transfer(entity target, space_ref to) const { return result<entity>(sp_transfer, target, to.handle_); }
    /// Removes an entity and mails it to the space with this name, where it arrives at the end of the schedule's run.
    void post(entity target, text to) const { check(sp_post(handle_, target, to)); }

    // Components.

    template <class T> bool has(entity target) const { return result<bool>(sp_has, target, detail::id<T>()); }
    template <class T> void remove(entity target) const { check(sp_remove(handle_, target, detail::id<T>())); }
    template <class T> void insert(entity target, T value) const { give(detail::parcel<T>(value), sp_insert, target); }
    /// Inserts a T that is made from these arguments. It need not be movable.
    template <class T, class... A> void emplace(entity target, A &&...arguments) const {
        const auto make = [&] {
            if constexpr (std::is_aggregate_v<T>) return T{std::forward<A>(arguments)...};
            else return T(std::forward<A>(arguments)...);
        };
        if constexpr (detail::is_boxed<T>) give(detail::parcel<T>(new T(make())), sp_insert, target);
        else insert(target, make());
    }
    /// Assigns to a component that the entity has, and calls no hook. Unlike `insert`, it works inside a query.
    template <class T> void set(entity target, T value) const {
        if constexpr (detail::is_boxed<T>) get_mut<T>(target) = std::move(value);
        else check(sp_set(handle_, target, detail::id<T>(), std::addressof(value), detail::size_of<T>));
    }

    template <class T> const T &get(entity target) const { return present(try_get<T>(target), target); }
    /// Marks the component as changed, and returns a reference for writing.
    template <class T> T &get_mut(entity target) const { return present(try_get_mut<T>(target), target); }
    /// Returns null if the entity lacks the component. It throws if the entity is dead.
    template <class T> const T *try_get(entity target) const {
        const void *cell = sp_try_get_pointer(handle_, target, detail::id<T>(), detail::size_of<detail::bare<T>>);
        return cell ? std::addressof(detail::value_at<const T>(cell)) : locate<const T, const void *>(sp_get_pointer, target);
    }
    template <class T> T *try_get_mut(entity target) const { return locate<T, void *>(sp_get_mut_pointer, target); }

    // Resources.

    template <class T> void set_resource(T value) const { give(detail::parcel<T>(value), sp_resource_insert); }
    template <class T> void remove_resource() const { check(sp_resource_remove(handle_, detail::id<T>())); }
    template <class T> const T &resource() const { return present(try_resource<T>()); }
    template <class T> T &resource_mut() const { return present(try_resource_mut<T>()); }
    template <class T> const T *try_resource() const { return locate<const T, const void *>(sp_resource_pointer); }
    template <class T> T *try_resource_mut() const { return locate<T, void *>(sp_resource_mut_pointer); }

    // Queries.

    /// Calls a function for each entity that matches its parameters. A parameter is `T &`, `const T &` or `T`, a
    /// pointer for an optional component, a filter, the `entity`, the `space_ref` or the `const chunk &`. A generic
    /// function needs those types as a list, such as `each<entity, Position, const Velocity, without<Frozen>>`, and is
    /// not passed the filters.
    template <class... T, class Function> void each(Function function) const {
        using loop = detail::loop_for<Function, T...>;
        if constexpr (!std::is_void_v<loop>) {
            static_assert(!loop::sees_changes, "a filter on changes needs a name to remember by: each(\"name\", function)");
            const sp_query query = detail::shared_query<typename loop::signature_type>();
            check(sp_query_each(query, handle_, loop::template each<Function>, &function));
        }
    }
    /// As the other `each`, but the function may have change filters. The space remembers what they have seen under
    /// `name`, which no other function may use in this space.
    template <class... T, class Function> void each(text name, Function function) const {
        using loop = detail::loop_for<Function, T...>;
        if constexpr (std::is_void_v<loop>) {
        } else if constexpr (loop::sees_changes) {
            uintptr_t address = 0;
            if constexpr (std::is_pointer_v<Function>) address = reinterpret_cast<uintptr_t>(function);
            const sp_query query = detail::named_query<typename loop::signature_type, Function>(name, address);
            check(sp_query_each(query, handle_, loop::template each<Function>, &function));
        } else {
            each<T...>(std::move(function));
        }
    }
    /// The matching rows, for a range-for. The types are listed as for `each`:
    /// `for (auto [at, speed] : space.view<Position, const Speed>())`.
    template <class... T> rows<T...> view() const {
        using signature = detail::signature<detail::listed<T>...>;
        static_assert(!signature::sees_changes, "a filter on changes needs a name to remember by: use a spaces::query");
        return {detail::shared_query<signature>(), handle_};
    }

    // Deferred changes of structure. Inside a query or a hook, they are made when that has ended. Elsewhere they are
    // made at once.

    template <class... T> void defer_spawn(T... components) const { defer_parcels(detail::parcel<T>(components)...); }
    void defer_despawn(entity target) const { check(sp_defer_despawn(handle_, target)); }
    template <class T> void defer_insert(entity target, T value) const { give(detail::parcel<T>(value), sp_defer_insert, target); }
    template <class T> void defer_remove(entity target) const { check(sp_defer_remove(handle_, target, detail::id<T>())); }
    /// Defers a function that takes the `space_ref`.
    template <class Function> void defer(Function function) const {
        static_assert(std::is_invocable_v<Function &, space_ref>, "deferred work takes a spaces::space_ref");
        // If sp_defer fails, it may or may not have run the work and freed `passed`. The shared pointer's use count
        // tells which.
        using work = std::shared_ptr<Function>;
        const work kept(new Function(std::move(function)));
        work *passed = new work(kept);
        const auto run = [](sp_space space, void *user) {
            const std::unique_ptr<work> own(static_cast<work *>(user));
            return detail::guarded([&] { (**own)(space_ref(space)); });
        };
        const sp_status status = sp_defer(handle_, run, passed);
        if (status != SP_OK && kept.use_count() > 1) delete passed;
        check(status);
    }

    // The tree, names and relations.

    /// With `entity{}` as the parent, the child has none.
    void set_parent(entity child, entity parent) const { check(sp_set_parent(handle_, child, parent)); }
    /// The entity's parent, or `entity{}` if it has none.
    entity parent(entity child) const { return result<entity>(sp_get_parent, child); }
    std::vector<entity> children(entity parent) const { return list<entity>(sp_get_children, parent); }
    /// The entities whose relation has this target.
    template <class Relation> std::vector<entity> sources(entity target) const {
        return list<entity>(sp_get_sources, target, detail::id<Relation>());
    }
    /// The matches of a text query, in one flat list. Each match has one entity for each variable: see sp_get_matches.
    std::vector<entity> matches(text query, const std::vector<sp_binding> &given = {}) const {
        return list<entity>(sp_get_matches, query, given.data(), given.size());
    }
    void set_name(entity target, text name) const { check(sp_set_name(handle_, target, name)); }
    void remove_name(entity target) const { check(sp_set_name(handle_, target, nullptr)); }
    std::string path(entity target) const { return list<char>(sp_get_path, target).data(); }
    entity find(text path) const { return result<entity>(sp_find, path); }

    // Events and hooks.

    template <class T> void send(T event) const { give(detail::parcel<T>(event), sp_send); }
    /// Calls a function with each event that the reader of this name has not read, oldest first. The reference lasts until
    /// the function returns, or sends a T itself.
    template <class T, class Function> void read_events(text reader, Function function) const {
        alignas(T) alignas(T *) unsigned char bytes[detail::size_of<T> + 1];
        while (result<size_t>(sp_read_events, detail::id<T>(), reader, bytes, detail::size_of<T>, size_t(1))) {
            function(detail::value_at<const T>(bytes));
        }
    }
    /// Returns copies of the events that the reader of this name has not read.
    template <class T> std::vector<T> read_events(text reader) const {
        std::vector<T> events;
        read_events<T>(reader, [&](const T &event) { events.push_back(event); });
        return events;
    }
    /// The entities that have lost a tracked T since the last call with this `reader` name. Recording starts with the
    /// first such call.
    template <class T> std::vector<entity> read_removed(text reader) const {
        std::vector<entity> all;
        std::array<entity, 256> some;
        while (const size_t count = result<size_t>(sp_read_removed, detail::id<T>(), reader, some.data(), some.size())) {
            all.insert(all.end(), some.data(), some.data() + count);
        }
        return all;
    }
    void forget_reader(text reader) const { check(sp_forget_reader(handle_, reader)); }

    /// Adds a hook that is called whenever an entity has gained a T. It takes the `space_ref`, the `entity` and
    /// optionally the `cause`. The space and its forks keep the function. If the hook throws, the call that triggered
    /// it finishes its work and then rethrows.
    template <class T, class Function> void on_add(Function function) const { add_hook(detail::id<T>(), false, std::move(function)); }
    /// As `on_add`, for when an entity is about to lose its T.
    template <class T, class Function> void on_remove(Function function) const { add_hook(detail::id<T>(), true, std::move(function)); }

    // Placement, the spatial index and models.

    sp_affine world_transform(entity target) const { return result<sp_affine>(sp_world_transform, target); }
    void update_index() const { check(sp_update_index(handle_)); }
    std::vector<entity> cull(const sp_camera &camera) const { return list<entity>(sp_cull, &camera); }
    std::vector<entity> find_in_box(sp_box area) const { return list<entity>(sp_find_in_box, area); }
    std::vector<entity> find_in_sphere(sp_vec3 center, float radius) const { return list<entity>(sp_find_in_sphere, center, radius); }
    /// The bounding boxes that a ray meets between `origin` and `origin + direction * reach`, the nearest first.
    std::vector<sp_hit> cast_ray(sp_vec3 origin, sp_vec3 direction, float reach) const {
        return list<sp_hit>(sp_cast_ray, origin, direction, reach);
    }
    /// Gives entities a mesh and a material by their names, and a colour as 0xRRGGBBAA.
    void set_model(const std::vector<entity> &targets, text mesh, text material, uint32_t color = 0xffffffff) const {
        check(sp_set_model(handle_, targets.data(), targets.size(), mesh, material, color));
    }
    void set_model(entity target, text mesh, text material, uint32_t color = 0xffffffff) const {
        check(sp_set_model(handle_, &target, 1, mesh, material, color));
    }

protected:
    template <class R, class Function, class... A> R result(Function function, A... arguments) const {
        return detail::result<R>(function, handle_, arguments...);
    }

    sp_space handle_;

private:
    template <class Item, class Function, class... A> std::vector<Item> list(Function function, A... arguments) const {
        return detail::list<Item>(function, handle_, arguments...);
    }

    /// Passes a value to a function whose last parameters are a type, the data and its size.
    template <class Parcel, class Function, class... A> void give(Parcel &&parcel, Function function, A... arguments) const {
        const sp_value value = parcel.value();
        detail::check_delivery(function(handle_, arguments..., value.type, value.data, value.size), parcel);
    }

    template <class... Parcels> SPACES_LOCAL entity spawn_parcels(Parcels &&...parcels) const {
        using value_list = std::array<sp_value, sizeof...(Parcels)>;
        static const sp_spawn_plan *const plan = sp_plan_spawn(value_list{parcels.value()...}.data(), sizeof...(Parcels));
        entity spawned;
        if (plan && !detail::any_type_rebound.load(std::memory_order_relaxed)) {
            const std::array<const void *, sizeof...(Parcels)> data{parcels.data()...};
            detail::check_delivery(sp_spawn_planned(handle_, plan, data.data(), &spawned), parcels...);
        } else {
            const value_list values{parcels.value()...};
            detail::check_delivery(sp_spawn(handle_, values.data(), values.size(), &spawned), parcels...);
        }
        // The library has just stored the handle's two words separately, and `volatile` makes the compiler load them
        // separately. One 16-byte load would defeat store forwarding, and stall until all the stores of the spawn had
        // finished.
        const volatile entity &words = spawned;
        return {words.id, words.space};
    }

    template <class... Parcels> void defer_parcels(Parcels &&...parcels) const {
        const std::array<sp_value, sizeof...(Parcels)> values{parcels.value()...};
        detail::check_delivery(sp_defer_spawn(handle_, values.data(), values.size()), parcels...);
    }

    template <class... Columns> std::vector<entity> spawn_columns(Columns &&...columns) const {
        std::optional<size_t> count;
        for (const std::optional<size_t> own : {columns.count()...}) {
            if (own && count && own != count) throw error(SP_INVALID, "the arrays of a batch differ in length");
            if (own) count = own;
        }
        std::vector<entity> spawned(count.value_or(0));
        if (spawned.empty()) return spawned;
        const std::array<sp_value, sizeof...(Columns)> values{columns.value()...};
        detail::check_delivery(sp_spawn_batch(handle_, values.data(), values.size(), spawned.size(), spawned.data()), columns...);
        return spawned;
    }

    template <class T, class Pointer, class Function, class... A> T *locate(Function function, A... arguments) const {
        const Pointer cell = result<Pointer>(function, arguments..., detail::id<T>(), detail::size_of<detail::bare<T>>);
        return cell ? std::addressof(detail::value_at<T>(cell)) : nullptr;
    }

    // Dereferences a pointer or, if it is null, calls sp_get or sp_resource_get to produce the error message.
    template <class T> T &present(T *component, entity target) const {
        if (component) return *component;
        detail::raise(sp_get(handle_, target, detail::id<T>(), nullptr, detail::size_of<detail::bare<T>>));
    }
    template <class T> T &present(T *resource) const {
        if (resource) return *resource;
        detail::raise(sp_resource_get(handle_, detail::id<T>(), nullptr, detail::size_of<detail::bare<T>>));
    }

    template <class Function> void add_hook(sp_type type, bool on_remove, Function function) const {
        static constexpr bool takes_cause = std::is_invocable_v<const Function &, space_ref, entity, cause>;
        constexpr bool fits = takes_cause || std::is_invocable_v<const Function &, space_ref, entity>;
        static_assert(fits, "a hook takes a spaces::space_ref, a spaces::entity and perhaps a spaces::cause, and is not mutable");
        if constexpr (fits) {
            const auto run = [](sp_space space, entity target, [[maybe_unused]] sp_cause why, void *user) {
                return detail::guarded([&, &hook = *static_cast<const Function *>(user)] {
                    if constexpr (takes_cause) hook(space_ref(space), target, cause(why));
                    else hook(space_ref(space), target);
                });
            };
            const sp_hook_desc desc{sizeof desc, type, on_remove, run, new Function(std::move(function)),
                                    detail::destroy<Function>, &detail::this_library};
            check(sp_add_hook(handle_, &desc));
        }
    }
};

/// A space that is destroyed with this object.
class space : public space_ref {
public:
    explicit space(const char *name) { check(sp_space_create(name, &handle_)); }
    explicit space(const std::string &name) : space(name.c_str()) {}
    /// Takes ownership of a handle, such as one from sp_load.
    explicit space(sp_space owned) : space_ref(owned) {}
    space(space &&other) noexcept : space_ref(other.release()) {}
    space &operator=(space &&other) noexcept {
        sp_space_destroy(std::exchange(handle_, other.release()));
        return *this;
    }
    ~space() { sp_space_destroy(handle_); }

    /// Gives up the handle without destroying the space.
    sp_space release() { return std::exchange(handle_, sp_space{}); }
};

inline space space_ref::fork() const {
    // sp_fork creates the fork even if a hook fails, so the handle needs an owner before the check.
    space copy{sp_space{}};
    check(sp_fork(handle_, &copy.handle_));
    return copy;
}

inline space space_ref::snapshot() const { return space(result<sp_space>(sp_snapshot)); }

inline void space_ref::replace(space &&loaded) const {
    const sp_status status = sp_space_replace(handle_, loaded);
    if (detail::has_taken(status)) loaded.release();
    check(status);
}

/// A parameter that takes one space, a braced list of them, or any range of them.
class space_list {
public:
    space_list(sp_space one) : handles_{one} {}
    space_list(const space_ref &one) : handles_{sp_space(one)} {}
    space_list(std::initializer_list<space_ref> all) : handles_(all.begin(), all.end()) {}
    template <class Range, class = decltype(sp_space(*std::begin(std::declval<const Range &>())))>
    space_list(const Range &all) : handles_(std::begin(all), std::end(all)) {}

    const sp_space *data() const { return handles_.data(); }
    size_t size() const { return handles_.size(); }

private:
    std::vector<sp_space> handles_;
};

/// Delivers what these spaces have posted to each other, as a schedule does at the end of a run.
inline void deliver_mail(const space_list &all) { check(sp_deliver_mail(all.data(), all.size())); }

}  // namespace spaces

template <> struct std::hash<spaces::space_ref> {
    size_t operator()(spaces::space_ref space) const noexcept { return size_t(sp_space(space).id); }
};

#endif
