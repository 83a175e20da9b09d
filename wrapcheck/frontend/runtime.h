// What a launcher finds of CUDA's runtime and of the C++ library, when it is compiled as device code.
// wrapcheck/interp/runtime.py answers the calls that have no body here, and those that `<<<>>>` becomes.

#ifdef __clang__  // NVRTC has these built in
enum cudaError {
    cudaSuccess = 0, cudaErrorInvalidValue = 1, cudaErrorMemoryAllocation = 2, cudaErrorInvalidConfiguration = 9,
    cudaErrorNotSupported = 801, cudaErrorUnknown = 999,
};
using cudaError_t = cudaError;
using cudaEvent_t = struct CUevent_st*;
#endif
#ifndef cudaStreamPerThread
#define cudaStreamPerThread ((cudaStream_t)2)
#endif

extern "C" __device__ cudaError_t wrapcheck_memset(void* pointer, int byte, unsigned long long count);
extern "C" __device__ cudaError_t wrapcheck_cannot(const char* call);
extern "C" __device__ cudaError_t wrapcheck_opt_in();
extern "C" __device__ void wrapcheck_stop(const char* why);

// A refused launch or a fault is a finding in itself, so no check of an error code ever has one to see.
template <class... Any> __device__ cudaError_t wrapcheck_succeed(Any...) { return cudaSuccess; }
template <class Handle, class... Any> __device__ cudaError_t wrapcheck_create(Handle* made, Any...) {
    *made = Handle();
    return cudaSuccess;
}
#define cudaGetLastError wrapcheck_succeed
#define cudaPeekAtLastError wrapcheck_succeed
#define cudaDeviceSynchronize wrapcheck_succeed
#define cudaStreamSynchronize wrapcheck_succeed
#define cudaStreamDestroy wrapcheck_succeed
#define cudaSetDevice wrapcheck_succeed
#define cudaEventRecord wrapcheck_succeed
#define cudaEventSynchronize wrapcheck_succeed
#define cudaEventDestroy wrapcheck_succeed
#define cudaStreamWaitEvent wrapcheck_succeed
#define cudaFuncSetAttribute(...) wrapcheck_opt_in()
#define cudaFuncSetCacheConfig(...) wrapcheck_succeed()
#define cudaGetDevice wrapcheck_create
#define cudaStreamCreate wrapcheck_create
#define cudaEventCreate wrapcheck_create
#define cudaStreamCreateWithFlags(stream, flags) wrapcheck_create(stream)
#define cudaEventCreateWithFlags(event, flags) wrapcheck_create(event)
#define cudaGetErrorString(error) ((void)(error), "a CUDA error")
#define cudaGetErrorName cudaGetErrorString

inline __device__ cudaError_t wrapcheck_fill(void* pointer, int byte, size_t count, cudaStream_t = 0) {
    return wrapcheck_memset(pointer, byte, count);
}
#define cudaMemset wrapcheck_fill
#define cudaMemsetAsync wrapcheck_fill

// The ways in which a size check says no. A string keeps only its first piece, which serves as the message.
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define fprintf(stream, ...) printf(__VA_ARGS__)
#define fflush(stream) 0
// These two only rename, so that a header may declare functions of its own with the same names.
#define exit wrapcheck_exit
#define abort wrapcheck_abort
inline __device__ void wrapcheck_exit(int) { wrapcheck_stop("the program exits"); }
inline __device__ void wrapcheck_abort() { wrapcheck_exit(1); }

namespace std {
using ::printf, ::wrapcheck_exit, ::wrapcheck_abort;
struct string {
    const char* first;
    __device__ string(const char* text = "") : first(text) {}
    __device__ const char* c_str() const { return first; }
    __device__ string& operator+=(const string&) { return *this; }
};
inline __device__ string operator+(const string& a, const string&) { return a; }
template <class Number> __device__ string to_string(Number) { return {}; }

struct exception {
    string why;
    __device__ exception(const string& text = "") : why(text) {}
};
struct runtime_error : exception { using exception::exception; };
using logic_error = runtime_error;
using invalid_argument = runtime_error;
using domain_error = runtime_error;
using length_error = runtime_error;
using out_of_range = runtime_error;
using overflow_error = runtime_error;
using range_error = runtime_error;

struct ostream {};
inline __device__ ostream operator<<(ostream, const char* text) { return printf("%s", text), ostream(); }
inline __device__ ostream operator<<(ostream, const string& text) { return ostream() << text.first; }
template <class Number, class = decltype(Number() * 1)> __device__ ostream operator<<(ostream, Number n) {
    return (Number(0.5) ? printf("%g", double(n)) : printf("%lld", (long long)n)), ostream();
}
constexpr ostream cerr, cout, clog;
constexpr const char* endl = "\n";

struct ostringstream {
    const char* first = nullptr;
    __device__ ostringstream& operator<<(const char* text) { return first = first ? first : text, *this; }
    template <class Any> __device__ ostringstream& operator<<(const Any&) { return *this; }
    __device__ string str() const { return first ? first : ""; }
};
using stringstream = ostringstream;
}

struct wrapcheck_throw {
    __device__ void operator=(const std::exception& error) { wrapcheck_stop(error.why.first); }
    __device__ void operator=(const std::runtime_error& error) { wrapcheck_stop(error.why.first); }
    __device__ void operator=(const char* why) { wrapcheck_stop(why); }
    template <class Any> __device__ void operator=(const Any&) { wrapcheck_stop("it throws an exception"); }
};
