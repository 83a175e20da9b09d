// Calls a launcher whose parameters are objects, such as tensors and vectors, with a launch file's arguments.
//
// `entry<&launcher>()` is a function that has a `wrapcheck_object<Kind>*` in place of each such parameter. The
// checker reads those kinds in the debug information, and then hands out the arguments word by word.
#pragma once

extern "C" long long wrapcheck_next_word();

template <class Kind> struct wrapcheck_object {};

namespace wrapcheck {
namespace kind {
struct integer {}; struct real {}; struct number {}; struct text {}; struct tensor {}; struct context {};
template <class Item> struct list {};
template <class Item> struct optional {};
}

// Each specialisation has the `kind` of a type, and a `read` that makes one. The frameworks add theirs.
template <class T, class = void> struct object {};
template <class T> using kind_of = typename object<T>::kind;

template <class T> struct object<T, std::enable_if_t<std::is_integral_v<T>>> {
    using kind = kind::integer;
    static T read() {
        long long word = wrapcheck_next_word();
        using limits = std::numeric_limits<T>;
        if (word < (long long)limits::min() || (sizeof(T) < 8 && word > (long long)limits::max()))
            wrapcheck_cannot("a call with a number that its list or its optional cannot hold");
        return word;
    }
};
template <class T> struct object<T, std::enable_if_t<std::is_floating_point_v<T>>> {
    using kind = kind::real;
    static T read() { return __builtin_bit_cast(double, wrapcheck_next_word()); }
};
template <> struct object<std::string> {
    using kind = kind::text;
    static std::string read() {
        std::string text(wrapcheck_next_word(), ' ');
        for (char& letter : text) letter = wrapcheck_next_word();
        return text;
    }
};
template <class T> struct object<std::vector<T>, std::void_t<kind_of<T>>> {
    using kind = kind::list<kind_of<T>>;
    static std::vector<T> read() {
        std::vector<T> items(wrapcheck_next_word());
        for (auto&& item : items) item = object<T>::read();
        return items;
    }
};
template <class T, size_t length> struct object<std::array<T, length>, std::void_t<kind_of<T>>> {
    using kind = kind::list<kind_of<T>>;
    static std::array<T, length> read() {
        if (wrapcheck_next_word() != length)
            wrapcheck_cannot("a call with a list of another length than its array");
        std::array<T, length> items;
        for (T& item : items) item = object<T>::read();
        return items;
    }
};
template <class T> struct object<std::optional<T>, std::void_t<kind_of<T>>> {
    using kind = kind::optional<kind_of<T>>;
    static std::optional<T> read() {
        if (wrapcheck_next_word()) return object<T>::read();
        return std::nullopt;
    }
};

// How the checker passes a parameter of the type P. A reference to a number is for a result, and stays one.
template <class P, class T = std::decay_t<P>, class = void> struct parameter {
    using passed = std::conditional_t<std::is_arithmetic_v<T> && std::is_same_v<P, T&>, P, T>;
    static __BUILTIN std::remove_reference_t<passed>& hold(passed& value) { return value; }
};
template <class P, class T>
struct parameter<P, T, std::enable_if_t<!std::is_arithmetic_v<T>, std::void_t<kind_of<T>>>> {
    using passed = wrapcheck_object<kind_of<T>>*;
    static T& hold(passed) { return *new T(object<T>::read()); }
};

template <auto launcher, class R, class... P> struct caller {
    using result = std::conditional_t<std::is_arithmetic_v<R> || std::is_enum_v<R>, R, void>;
    static constexpr bool is_needed =
        std::is_class_v<R> || !(std::is_same_v<P, typename parameter<P>::passed> && ...);

    template <class... Held> __attribute__((always_inline, nodebug)) explicit caller(Held&... held) {
        if constexpr (std::is_void_v<result>) launcher(static_cast<P>(held)...);
        else returned = launcher(static_cast<P>(held)...);
    }
    std::conditional_t<std::is_void_v<result>, char, result> returned;

    static result call(typename parameter<P>::passed... passed) {
        return (result)caller{parameter<P>::hold(passed)...}.returned;  // braces evaluate from left to right
    }
};

// A framework may add a form of this that picks one of several overloads.
template <class R, class... P> constexpr auto chosen(R (*launcher)(P...)) { return launcher; }

template <auto launcher, class R, class... P> constexpr auto entry(R (*)(P...)) {
    if constexpr (caller<launcher, R, P...>::is_needed) return &caller<launcher, R, P...>::call;
    else return launcher;
}
}
