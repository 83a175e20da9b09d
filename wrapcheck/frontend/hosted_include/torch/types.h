// The small types of c10: elements, lists of sizes, numbers, devices and options.
#pragma once

namespace c10 {
WRAPCHECK_SHORT_FLOAT(Half, __half, own_)
WRAPCHECK_SHORT_FLOAT(BFloat16, __nv_bfloat16, own_)
// These are only declared, so that the functions round a launcher compile.
template <class T> struct complex;
struct Float8_e4m3fn; struct Float8_e5m2; class SymInt; struct IValue;
template <class T, unsigned = 0> using SmallVector = std::vector<T>;
using std::make_optional, std::nullopt, std::nullopt_t, std::optional, std::string_view;

// Each C++ type, its name in ScalarType, and its number.
#define __TORCH_TYPES(action)                                                                               \
    action(uint8_t, Byte, uint8) action(int8_t, Char, int8) action(int16_t, Short, int16)                   \
    action(int, Int, int32) action(int64_t, Long, int64) action(c10::Half, Half, float16)                   \
    action(float, Float, float32) action(double, Double, float64) action(bool, Bool, boolean)               \
    action(c10::BFloat16, BFloat16, bfloat16) action(uint16_t, UInt16, uint16)                              \
    action(uint32_t, UInt32, uint32) action(uint64_t, UInt64, uint64)
#define __ENUMERATOR(T, Name, type) Name = wrapcheck::type,
enum class ScalarType : int8_t {
    __TORCH_TYPES(__ENUMERATOR) ComplexHalf = 8, ComplexFloat, ComplexDouble, Float8_e5m2 = 23, Float8_e4m3fn,
};
#define __CONSTANT(T, Name, type) constexpr ScalarType k##Name = ScalarType::Name;
__TORCH_TYPES(__CONSTANT) __CONSTANT(, Float8_e5m2, ) __CONSTANT(, Float8_e4m3fn, )

namespace impl {
template <ScalarType type> struct ScalarTypeToCPPType;
#define __CPP_TYPE(T, Name, number)                                                                         \
    template <> struct ScalarTypeToCPPType<ScalarType::Name> { using type = T; };
__TORCH_TYPES(__CPP_TYPE)
template <ScalarType type> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<type>::type;
}
template <class T>
struct CppTypeToScalarType : std::integral_constant<ScalarType, ScalarType(wrapcheck::type_of<T>)> {};

inline size_t elementSize(ScalarType type) { return wrapcheck::size_of(wrapcheck::Type(type)); }
inline bool isFloatingType(ScalarType type) { return wrapcheck::is_real(wrapcheck::Type(type)); }
inline const char* toString(ScalarType) { return "a type"; }

template <class T> class ArrayRef {
    const T* first_ = nullptr;
    size_t length_ = 0;

public:
    using value_type = T;
    constexpr ArrayRef() = default;
    constexpr ArrayRef(const T& only) : first_(&only), length_(1) {}
    constexpr ArrayRef(const T* first, size_t length) : first_(first), length_(length) {}
    constexpr ArrayRef(const T* first, const T* last) : first_(first), length_(last - first) {}
    constexpr ArrayRef(const std::initializer_list<T>& items) : ArrayRef(items.begin(), items.size()) {}
    ArrayRef(const std::vector<T>& items) : ArrayRef(items.data(), items.size()) {}
    template <size_t n> constexpr ArrayRef(const std::array<T, n>& items) : ArrayRef(items.data(), n) {}
    template <size_t n> constexpr ArrayRef(const T (&items)[n]) : ArrayRef(items, n) {}

    const T* data() const { return first_; }
    const T* begin() const { return first_; }
    const T* end() const { return first_ + length_; }
    size_t size() const { return length_; }
    bool empty() const { return length_ == 0; }
    const T& operator[](size_t index) const { return at(index); }
    const T& at(size_t index) const {
        return __REQUIRE(index < length_, "an index past a list's end"), first_[index];
    }
    const T& front() const { return at(0); }
    const T& back() const { return at(length_ - 1); }
    ArrayRef slice(size_t start) const { return slice(start, length_ - start); }
    ArrayRef slice(size_t start, size_t length) const {
        __REQUIRE(start <= length_ && length <= length_ - start, "a slice past a list's end");
        return {first_ + start, length};
    }
    std::vector<T> vec() const { return {begin(), end()}; }
    bool equals(ArrayRef other) const {
        for (size_t k = 0; k < length_ && length_ == other.length_; k++)
            if (first_[k] != other.first_[k]) return false;
        return length_ == other.length_;
    }
    friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
    friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }
};
using IntArrayRef = ArrayRef<int64_t>;
using SymIntArrayRef = ArrayRef<SymInt>;

inline int64_t maybe_wrap_dim(int64_t axis, int64_t rank, bool = true) {
    __REQUIRE(axis >= -rank && axis < rank, "an axis that is out of range");
    return axis < 0 ? axis + rank : axis;
}

template <class Integer> struct integer_range {
    struct iterator {
        Integer value;
        Integer operator*() const { return value; }
        void operator++() { ++value; }
        bool operator!=(const iterator& stop) const { return value < stop.value; }
    };
    Integer first, stop;
    iterator begin() const { return {first}; }
    iterator end() const { return {stop}; }
};
template <class Integer> integer_range<Integer> irange(Integer stop) { return {0, stop}; }
template <class First, class Integer> integer_range<Integer> irange(First first, Integer stop) {
    return {Integer(first), stop};
}
template <class List> int64_t multiply_integers(const List& list) {
    return std::accumulate(list.begin(), list.end(), int64_t(1), std::multiplies<>());
}

class Scalar {
public:
    wrapcheck::Number number_;
    explicit Scalar(wrapcheck::Number number) : number_(number) {}
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
    Scalar(T value) : number_(wrapcheck::Number::of(value)) {}
    template <class T> T to() const {
        if constexpr (std::is_integral_v<T> && sizeof(T) > 1 && sizeof(T) < 8)
            TORCH_CHECK(to<int64_t>() >= std::numeric_limits<T>::min() &&
                to<int64_t>() <= std::numeric_limits<T>::max());
        return number_.to<T>();
    }
    int toInt() const { return to<int>(); }
    int64_t toLong() const { return to<int64_t>(); }
    float toFloat() const { return to<float>(); }
    double toDouble() const { return to<double>(); }
};

enum class DeviceType : int8_t { CPU, CUDA, COMPILE_TIME_MAX_DEVICE_TYPES = 21 };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
using DeviceIndex = int8_t;
struct Device {
    DeviceType type_;
    Device(DeviceType type, DeviceIndex index = -1) : type_(type) {}
    DeviceType type() const noexcept { return type_; }
    DeviceIndex index() const noexcept { return 0; }
    bool is_cuda() const noexcept { return type_ == kCUDA; }
    bool is_cpu() const noexcept { return type_ == kCPU; }
    bool operator==(const Device& other) const noexcept { return type_ == other.type_; }
    bool operator!=(const Device& other) const noexcept { return type_ != other.type_; }
};

enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
#define LEGACY_CONTIGUOUS_MEMORY_FORMAT c10::MemoryFormat::Contiguous
}

namespace caffe2 {
struct TypeMeta {
    c10::ScalarType type_;
    size_t itemsize() const noexcept { return c10::elementSize(type_); }
    c10::ScalarType toScalarType() const { return type_; }
    friend bool operator==(TypeMeta a, TypeMeta b) { return a.type_ == b.type_; }
    friend bool operator==(TypeMeta a, c10::ScalarType b) { return a.type_ == b; }
    friend bool operator==(c10::ScalarType a, TypeMeta b) { return a == b.type_; }
    friend bool operator!=(TypeMeta a, TypeMeta b) { return !(a == b); }
    friend bool operator!=(TypeMeta a, c10::ScalarType b) { return !(a == b); }
    friend bool operator!=(c10::ScalarType a, TypeMeta b) { return !(a == b); }
};
}

namespace c10 {
// What is not set is -1, and is then taken from the tensor that the new one is like, or from the defaults.
struct TensorOptions {
    int type_ = -1, device_ = -1;
    std::optional<MemoryFormat> format_;
    TensorOptions() {}
    TensorOptions(MemoryFormat format) : format_(format) {}
    TensorOptions(ScalarType type) : type_(int(type)) {}
    TensorOptions(caffe2::TypeMeta type) : type_(int(type.type_)) {}
    TensorOptions(DeviceType device) : device_(int(device)) {}
    TensorOptions(Device device) : device_(int(device.type())) {}
    TensorOptions(Layout) {}
    TensorOptions over_(TensorOptions rest) const {
        if (type_ >= 0) rest.type_ = type_;
        if (device_ >= 0) rest.device_ = device_;
        if (format_) rest.format_ = format_;
        return rest;
    }
    template <class Type> TensorOptions dtype(Type type) const { return TensorOptions(type).over_(*this); }
    template <class... Where>
    TensorOptions device(Where... where) const { return TensorOptions(Device(where...)).over_(*this); }
    template <class Any> TensorOptions memory_format(Any format) const { return TensorOptions(format).over_(*this); }
    template <class Any> TensorOptions layout(Any) const { return *this; }
    template <class Any> TensorOptions requires_grad(Any) const { return *this; }
    caffe2::TypeMeta dtype() const noexcept { return {type_ < 0 ? kFloat : ScalarType(type_)}; }
    Device device() const noexcept { return device_ < 0 ? kCPU : DeviceType(device_); }
};
inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(caffe2::TypeMeta type) { return type; }
inline TensorOptions device(Device device) { return device; }
}

WRAPCHECK_TYPE(c10::Half, float16) WRAPCHECK_TYPE(c10::BFloat16, bfloat16)
WRAPCHECK_HALF_LIMITS(c10::Half) WRAPCHECK_BFLOAT_LIMITS(c10::BFloat16)

namespace at {
using namespace c10;

struct Generator {};
using DimVector = std::vector<int64_t>;

template <class T> struct OpMathType {
    using type = std::conditional_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, float, T>;
};
template <class T> using opmath_type = typename OpMathType<T>::type;
template <class T, bool on_gpu>
using acc_type = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t,
                                    std::conditional_t<std::is_same_v<T, float> && !on_gpu, double,
                                        opmath_type<T>>>;

template <class T> __host__ __device__ T ceil_div(T count, T unit) { return (count + unit - 1) / unit; }
template <class T> __host__ __device__ T round_up(T count, T unit) { return ceil_div(count, unit) * unit; }
}

template <> struct wrapcheck::object<c10::Scalar> {
    using kind = kind::number;
    static c10::Scalar read() { return c10::Scalar(Number::read()); }
};
template <class T> struct wrapcheck::object<c10::ArrayRef<T>> {
    using kind = kind_of<std::vector<T>>;
    static c10::ArrayRef<T> read() { return *new std::vector<T>(object<std::vector<T>>::read()); }
};
