// Schedules: ordered lists of systems, which run on any number of spaces.
#ifndef SPACES_CORE_SCHEDULE_HPP
#define SPACES_CORE_SCHEDULE_HPP

#include "space.hpp"

namespace spaces {

namespace detail {

/// A C++ function wrapped as a system. `desc` points into `terms` and to `*function`.
struct system {
    std::shared_ptr<void> function;
    std::vector<sp_term> terms;
    sp_system_desc desc{};
};

template <class Function, class... T> constexpr bool takes_whole_space() {
    if constexpr (sizeof...(T) > 0) return false;
    else return std::is_invocable_v<Function &, space_ref>;
}

template <class... T, class Function> system make_system(const char *name, Function function) {
    system made;
    made.function.reset(new Function(std::move(function)));
    if constexpr (takes_whole_space<Function, T...>()) {
        constexpr bool is_const = std::is_invocable_v<const Function &, space_ref>;
        static_assert(is_const, "a system runs on many threads at once, so it cannot be mutable: keep its state in a resource");
        made.desc.run = [](sp_space space, void *user) {
            return guarded([&] { (*static_cast<Function *>(user))(space_ref(space)); });
        };
    } else if constexpr (!std::is_void_v<loop_for<Function, T...>>) {
        using loop = loop_for<Function, T...>;
        constexpr bool is_const = loop::template fits<const Function> || !loop::template fits<Function>;
        static_assert(is_const, "a system runs on many threads at once, so it cannot be mutable: keep its state in a resource");
        made.terms = loop::terms();
        made.desc.each = loop::template each<Function>;
    }
    made.desc.struct_size = sizeof made.desc;
    made.desc.name = name;
    made.desc.terms = made.terms.data();
    made.desc.term_count = made.terms.size();
    made.desc.user = made.function.get();
    return made;
}

}  // namespace detail

/// An ordered list of systems. It owns their functions, so destroy it before unloading a shared library that has added
/// any.
class schedule {
public:
    schedule() { check(sp_schedule_create(&own_.handle)); }
    operator sp_schedule() const { return own_.handle; }

    /// Adds a function as for `each`, or one that takes only a `space_ref` and is called once for each space.
    template <class... T, class Function> schedule &add(text name, Function function) {
        const detail::system system = detail::make_system<T...>(name, std::move(function));
        functions_.push_back(system.function);
        check(sp_schedule_add(own_.handle, &system.desc));
        return *this;
    }

    /// Runs the systems for one step in some spaces, in parallel. If a system throws, the others still run, and then
    /// the first exception is rethrown here.
    void run(const space_list &all, float seconds) const { check(sp_schedule_run(own_.handle, all.data(), all.size(), seconds)); }

private:
    std::vector<std::shared_ptr<void>> functions_;
    detail::owner<sp_schedule, sp_schedule_destroy> own_;
};

}  // namespace spaces

#endif
