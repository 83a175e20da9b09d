// Streams and `to_string`, which serve for a size check's message. libc++'s own need its compiled part.
#pragma once

_LIBCPP_BEGIN_NAMESPACE_STD
template <> class basic_ostream<char> {
public:
    const char* __first = nullptr;  // a string stream keeps only its first piece of text
    bool __prints = false;

    ostream& operator<<(const char* text) {
        if (__prints) printf("%s", text);
        else if (!__first) __first = text;
        return *this;
    }
    ostream& operator<<(const string& text) { return __prints ? *this << text.c_str() : *this; }
    template <class Any, enable_if_t<is_scalar_v<Any>, int> = 0> ostream& operator<<(Any value) {
        if constexpr (is_floating_point_v<Any>) {
            if (__prints) printf("%g", double(value));
        } else if constexpr (is_integral_v<Any>) {
            if (__prints) printf("%lld", (long long)value);
        }
        return *this;
    }
    string str() const { return __first ? __first : ""; }
};
template <> class basic_ostringstream<char> : public ostream {};
template <> class basic_stringstream<char> : public ostream {};

// It makes a new stream for each use, so that nothing is kept in a variable that other host code could change.
struct __console {
    operator ostream&() const { return *new ostream{nullptr, true}; }
    template <class Any> const __console& operator<<(const Any& value) const {
        ostream{nullptr, true} << value;
        return *this;
    }
};
inline constexpr __console cout, cerr, clog;
inline constexpr const char *endl = "\n", *flush = "";
inline const char* setw(int) { return ""; }
inline const char* setprecision(int) { return ""; }

template <class Integer> string __digits(Integer number) {
    char text[22] = {}, *first = text + 21;
    for (Integer rest = number; rest || !*first; rest /= 10) *--first = "9876543210123456789"[9 + rest % 10];
    if (number < 0) *--first = '-';
    return first;
}
#define __TO_STRING(_T) inline string to_string(_T number) { return __digits(number); }
__TO_STRING(int) __TO_STRING(long) __TO_STRING(long long)
__TO_STRING(unsigned) __TO_STRING(unsigned long) __TO_STRING(unsigned long long)
_LIBCPP_END_NAMESPACE_STD
