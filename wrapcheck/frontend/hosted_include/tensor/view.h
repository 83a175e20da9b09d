// A tensor's shape and its place in the device's memory. Both frameworks' tensors are made of it.
#pragma once

namespace wrapcheck {
constexpr int max_rank = 9;

constexpr int size_of(Type type) {
    if (type == int64 || type == uint64 || type == float64) return 8;
    if (type == int32 || type == uint32 || type == float32) return 4;
    return type == int16 || type == uint16 || type == float16 || type == bfloat16 ? 2 : 1;
}
constexpr bool is_real(Type type) {
    return (type >= float16 && type <= float64) || type == bfloat16 || type == float8_e5m2 ||
           type == float8_e4m3fn;
}

// The type of the elements that a pointer to T may point to. The frameworks add their own floats.
template <class T> constexpr Type type_of = bytes;
#define WRAPCHECK_TYPE(T, type)                                                                             \
    template <> inline constexpr wrapcheck::Type wrapcheck::type_of<T> = wrapcheck::type;

struct View {
    char* data;
    Type type;
    int rank;
    int64_t count;  // of elements
    int64_t sizes[max_rank], strides[max_rank];

    static View* read() {
        View* view = make((char*)wrapcheck_next_word(), bytes);
        view->type = Type(wrapcheck_next_word());
        view->rank = wrapcheck_next_word();
        for (int k = 0; k < view->rank; k++) view->count *= view->sizes[k] = wrapcheck_next_word();
        for (int k = 0; k < view->rank; k++) view->strides[k] = wrapcheck_next_word();
        return view;
    }

    // With no axes yet.
    static View* make(char* data, Type type) {
        View* view = (View*)malloc(sizeof(View));
        view->data = data, view->type = type, view->rank = 0, view->count = 1;
        return view;
    }

    void append(int64_t size, int64_t stride) {
        if (rank == max_rank) wrapcheck_cannot("a tensor with more than 9 axes");
        if (size < 0) wrapcheck_cannot("a tensor with a negative size");
        sizes[rank] = size, strides[rank++] = stride, count *= size;
    }

    static View* dense(char* data, Type type, const int64_t* sizes, int rank) {
        View* view = make(data, type);
        for (int k = 0; k < rank; k++) view->append(sizes[k], 0);
        for (int64_t k = rank - 1, stride = 1; k >= 0; stride *= sizes[k] ? sizes[k] : 1, k--)
            view->strides[k] = stride;
        return view;
    }

    void allocate() { data = (char*)wrapcheck_allocate(count * size_of(type), type); }

    bool is_contiguous() const {
        int64_t stride = 1;
        for (int k = rank - 1; k >= 0 && count; stride *= sizes[k--])
            if (sizes[k] != 1 && strides[k] != stride) return false;
        return true;
    }

    // The elements from its first to its last, with any gaps between them.
    int64_t span() const {
        int64_t last = 0;
        for (int k = 0; k < rank; k++) last += (sizes[k] - 1) * strides[k];
        return count ? last + 1 : 0;
    }

    void overwrite(const char* library) const {
        wrapcheck_writes(data, span() * size_of(type), library, span() != count);
    }

    template <class Number> void fill(Number value, const char* library) const {
        if (span() != count) overwrite(library);
        else if constexpr (std::is_integral_v<Number>)
            wrapcheck_fill_integer(data, count * size_of(type), value);
        else wrapcheck_fill_real(data, count * size_of(type), value);
    }

    void copy(const View* from, const char* library) const {
        if (type == from->type && count == from->count && is_contiguous() && from->is_contiguous())
            wrapcheck_memcpy(data, from->data, count * size_of(type));
        else overwrite(library);
    }
};

// Checks that an integer which a library is given has not wrapped.
template <class Any> void uses(const Any& value) {
    if constexpr (std::is_integral_v<Any>) wrapcheck_uses(value);
}

// A number of either kind, as the frameworks' `Scalar` holds it.
struct Number {
    bool is_whole;
    int64_t whole;
    double real;

    template <class T> static Number of(T value) {
        uses(value);
        if constexpr (std::is_integral_v<T>) return {true, int64_t(value), 0};
        else return {false, 0, double(value)};
    }
    static Number read() {
        return wrapcheck_next_word() ? of(wrapcheck_next_word()) : of(object<double>::read());
    }
    template <class T> T to() const { return is_whole ? T(whole) : T(real); }
    void fill(const View* view, const char* library) const {
        is_whole ? view->fill(whole, library) : view->fill(real, library);
    }
};
}

WRAPCHECK_TYPE(bool, boolean) WRAPCHECK_TYPE(float, float32) WRAPCHECK_TYPE(double, float64)
WRAPCHECK_TYPE(int8_t, int8) WRAPCHECK_TYPE(int16_t, int16) WRAPCHECK_TYPE(int32_t, int32)
WRAPCHECK_TYPE(int64_t, int64) WRAPCHECK_TYPE(uint8_t, uint8) WRAPCHECK_TYPE(uint16_t, uint16)
WRAPCHECK_TYPE(uint32_t, uint32) WRAPCHECK_TYPE(uint64_t, uint64)
