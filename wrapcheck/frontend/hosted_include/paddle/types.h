// Paddle's small types: elements, places, numbers and lists.
#pragma once

namespace phi::dtype {
WRAPCHECK_SHORT_FLOAT(float16, __half, to_half)
WRAPCHECK_SHORT_FLOAT(bfloat16, __nv_bfloat16, to_nv_bfloat16)
using ::abs, ::exp, ::isfinite, ::isinf, ::isnan, ::log, ::sqrt, ::tanh;

// A launch file cannot give these. They are here so that the code for other types compiles.
template <class T> struct alignas(2 * sizeof(T)) complex {
    using value_type = T;
    T real, imag;
    complex() = default;
    __BUILTIN constexpr complex(T real, T imag = 0) : real(real), imag(imag) {}
};
struct float8_e4m3fn { uint8_t x; };
struct float8_e5m2 { uint8_t x; };
struct pstring;
}
WRAPCHECK_TYPE(phi::dtype::float16, float16) WRAPCHECK_TYPE(phi::dtype::bfloat16, bfloat16)
WRAPCHECK_HALF_LIMITS(phi::dtype::float16) WRAPCHECK_BFLOAT_LIMITS(phi::dtype::bfloat16)

namespace common {
enum class DataLayout {
    UNDEFINED, ANY = UNDEFINED, ALL_LAYOUT = UNDEFINED, NHWC, NCHW, NCDHW, NDHWC, kNHWC = NHWC,
    kNCHW = NCHW,
};
namespace errors {}
}

namespace paddle {
template <class T> struct optional : std::optional<T> {
    using std::optional<T>::optional;
    const T& get() const { return **this; }
    const T* get_ptr() const { return *this ? &**this : nullptr; }
    bool is_initialized() const { return this->has_value(); }
};
constexpr std::nullopt_t none = std::nullopt;
template <class T, unsigned = 0> using small_vector = std::vector<T>;
}

namespace phi {
using dtype::bfloat16, dtype::float16, dtype::float8_e4m3fn, dtype::float8_e5m2, common::DataLayout,
    paddle::optional;
using complex64 = dtype::complex<float>;
using complex128 = dtype::complex<double>;
namespace errors = common::errors;

enum class DataType {
    UNDEFINED = wrapcheck::bytes, BOOL = wrapcheck::boolean, UINT8 = wrapcheck::uint8, INT8, INT16,
    INT32, INT64, FLOAT16, FLOAT32, FLOAT64, COMPLEX64 = 9, COMPLEX128, BFLOAT16 = wrapcheck::bfloat16,
    FLOAT8_E5M2 = wrapcheck::float8_e5m2, FLOAT8_E4M3FN, UINT16 = wrapcheck::uint16, UINT32, UINT64,
};
inline size_t SizeOf(DataType type) { return wrapcheck::size_of(wrapcheck::Type(type)); }
template <class T> struct CppTypeToDataType {
    static constexpr DataType Type() { return DataType(wrapcheck::type_of<T>); }
};
template <DataType> struct DataTypeToCppType;

enum class AllocationType : int8_t { UNDEFINED, CPU, GPU, GPUPINNED, XPU, CUSTOM };
struct Place {
    AllocationType type_ = AllocationType::GPU;
    AllocationType GetType() const { return type_; }
    int8_t GetDeviceId() const { return 0; }
    bool operator==(const Place& other) const { return type_ == other.type_; }
    bool operator!=(const Place& other) const { return type_ != other.type_; }
};
struct CPUPlace : Place { CPUPlace() : Place{AllocationType::CPU} {} };
struct GPUPlace : Place {
    explicit GPUPlace(int = 0) {}
    GPUPlace(const Place& place) : Place(place) {}
};

class Scalar {
public:
    wrapcheck::Number number_;
    DataType type_;
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
    Scalar(T value) : number_(wrapcheck::Number::of(value)), type_(CppTypeToDataType<T>::Type()) {}
    DataType dtype() const { return type_; }
    template <class T> T to() const { return number_.to<T>(); }
};

class IntArray {
    std::vector<int64_t> items_;

public:
    IntArray() = default;
    IntArray(std::initializer_list<int64_t> items) : items_(items) {}
    template <class T> IntArray(const std::vector<T>& items) : items_(items.begin(), items.end()) {}
    IntArray(const common::DDim& shape) : items_(common::vectorize(shape)) {}
    const std::vector<int64_t>& GetData() const { return items_; }
    size_t size() const { return items_.size(); }
    int64_t operator[](int64_t index) const { return items_[index]; }
    bool FromTensor() const { return false; }
};
}

template <> struct wrapcheck::object<phi::Scalar> {
    using kind = kind::number;
    static phi::Scalar read() {
        Number number = Number::read();
        return number.is_whole ? phi::Scalar(number.whole) : phi::Scalar(number.real);
    }
};
template <> struct wrapcheck::object<phi::IntArray> {
    using kind = kind::list<kind::integer>;
    static phi::IntArray read() { return object<std::vector<int64_t>>::read(); }
};
template <class T> struct wrapcheck::object<paddle::optional<T>> {
    using kind = kind::optional<kind_of<T>>;
    static paddle::optional<T> read() {
        if (wrapcheck_next_word()) return object<T>::read();
        return paddle::none;
    }
};
