// Stands in for libamdhip64, libcuda and libnvidia-ml. FAKE_GPUS lists the machine's architectures,
// and the file gpuN in the project says what is wrong with GPU N: hang, fault, wrong, full or
// abort.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostGpus = 8, kNoDevice = 100, kInvalidDevice = 101, kLaunchFailure = 719 };

static char archs[kMostGpus][64];
static int visible[kMostGpus];
static int visible_count = -1;
static int selected;

static void apply_mask(const char* mask) {
  if (!mask) return;
  int kept[kMostGpus];
  int count = 0;
  for (char* end = NULL; count < kMostGpus; mask = end + (*end == ',')) {
    const long index = strtol(mask, &end, 10);
    if (end == mask || index < 0 || index >= visible_count) break;
    kept[count++] = visible[index];
  }
  memcpy(visible, kept, sizeof(int) * (size_t)count);
  visible_count = count;
}

static int count_gpus(void) {
  if (visible_count >= 0) return visible_count;
  const char* list = getenv("FAKE_GPUS");
  int used = 0;
  for (visible_count = 0; sscanf(list, "%63s%n", archs[visible_count], &used) == 1; list += used) {
    visible[visible_count] = visible_count;
    ++visible_count;
  }
  apply_mask(getenv("ROCR_VISIBLE_DEVICES"));
  apply_mask(
      getenv(getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES"));
  return visible_count;
}

// For the tests: the machine's number of this process's Nth GPU, or -1.
int fake_gpu(int index) { return index < count_gpus() ? visible[index] : -1; }

static int is_ill(const char* name, int gpu, const char* illness) {
  char text[4096];
  (void)snprintf(text, sizeof text, "%s/%s%d", getenv("KIT_PROJECT"), name, gpu);
  FILE* file = fopen(text, "r");
  if (!file) return 0;
  const int found = fgets(text, sizeof text, file) && strcmp(text, illness) == 0;
  (void)fclose(file);
  return found;
}

static int has(const char* illness) { return is_ill("gpu", fake_gpu(selected), illness); }

static void spin(void) {
  for (volatile int forever = 1; forever;) continue;
}

static int count_devices(int* count) {
  if (is_ill("runtime", 0, "hang")) spin();
  *count = count_gpus();
  return *count > 0 ? 0 : kNoDevice;
}

static int select_device(int index) {
  selected = index;
  return index < count_gpus() ? 0 : kInvalidDevice;
}

static int allocate(void** memory, size_t bytes) {
  if (has("full")) return 2;
  *memory = malloc(bytes);
  return 0;
}

static int fill(void* memory, int value, size_t bytes) {
  memset(memory, value, bytes);
  if (has("wrong")) ((char*)memory)[bytes / 2] |= 1;
  return 0;
}

static int status_of_gpu(void) {
  if (has("abort")) {
    (void)fputs("HW Exception by GPU node-1 (Agent handle: 0x1) reason :GPU Hang\n", stderr);
    abort();
  }
  return has("fault") ? kLaunchFailure : 0;
}

static int pci_address(char* text, int size, int index) {
  return snprintf(text, (size_t)size, "0000:%02x:00.0", 0x10 + fake_gpu(index)) < 0;
}

#ifdef HIP_MAJOR

static int describe(char* properties, int index, size_t memory_at, size_t arch_at) {
  const size_t bytes = (size_t)16 << 30;
  (void)sprintf(properties, "Fake Radeon %d", fake_gpu(index));
  memcpy(properties + memory_at, &bytes, sizeof bytes);
  memcpy(properties + arch_at, archs[fake_gpu(index)], sizeof *archs);
  return 0;
}

int hipGetDeviceProperties(char* out, int index) { return describe(out, index, 256, 396); }
#if HIP_MAJOR >= 6
int hipGetDevicePropertiesR0600(char* out, int index) { return describe(out, index, 288, 1160); }
#endif

int hipRuntimeGetVersion(int* version) { return !(*version = HIP_MAJOR * 10000000 + 1400123); }
int hipGetDeviceCount(int* count) { return count_devices(count); }
int hipSetDevice(int index) { return select_device(index); }
int hipDeviceGetPCIBusId(char* text, int size, int index) { return pci_address(text, size, index); }
int hipMalloc(void** memory, size_t bytes) { return allocate(memory, bytes); }
int hipMemset(void* memory, int value, size_t bytes) { return fill(memory, value, bytes); }
int hipMemcpy(void* to, void* from, size_t bytes, int way) {
  return way != 2 || !memcpy(to, from, bytes);
}

int hipFree(void* memory) {
  free(memory);
  return 0;
}

int hipDeviceSynchronize(void) {
  if (has("hang")) spin();
  return status_of_gpu();
}

const char* hipGetErrorName(int status) {
  if (status == kLaunchFailure) return "hipErrorLaunchFailure";
  return status == kNoDevice ? "hipErrorNoDevice" : "hipErrorOutOfMemory";
}

int miopenGetVersion(size_t* major, size_t* minor, size_t* patch) {
  *major = 3, *minor = 5, *patch = 1;
  return 0;
}

#else

int cuInit(unsigned flags) { return flags == 0 && count_gpus() > 0 ? 0 : kNoDevice; }
int cuDriverGetVersion(int* version) { return !(*version = 12080); }
int cuDeviceGetCount(int* count) { return count_devices(count); }
int cuDeviceGet(int* device, int index) { return (*device = index) >= count_gpus(); }
int cuDeviceGetName(char* text, int size, int index) {
  return snprintf(text, (size_t)size, "Fake Hopper %d", fake_gpu(index)) < 0;
}
int cuDeviceGetPCIBusId(char* text, int size, int index) { return pci_address(text, size, index); }
int cuDeviceTotalMem_v2(size_t* bytes, int index) { return !(*bytes = (size_t)(80 + index) << 30); }
int cuDeviceGetAttribute(int* value, int which, int index) {
  *value = archs[fake_gpu(index)][which - 75] - '0';
  return 0;
}
int cuDevicePrimaryCtxRetain(void** context, int index) {
  *context = &selected;
  return select_device(index);
}
int cuCtxSetCurrent(void* context) { return context != &selected; }
int cuMemAlloc_v2(void** memory, size_t bytes) { return allocate(memory, bytes); }
int cuMemsetD8_v2(void* memory, unsigned char value, size_t bytes) {
  return fill(memory, value, bytes);
}
int cuMemcpyDtoH_v2(void* to, void* from, size_t bytes) { return !memcpy(to, from, bytes); }

int cuMemFree_v2(void* memory) {
  free(memory);
  return 0;
}

int cuCtxSynchronize(void) {
  if (has("hang")) spin();
  return status_of_gpu();
}

int cuGetErrorName(int status, const char** name) {
  *name = status == kNoDevice ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_LAUNCH_FAILED";
  return 0;
}

size_t cudnnGetVersion(void) { return 91002; }

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return !(*count = 2); }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return snprintf(text, size, "570.86") < 0;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char* pci, void** device) {
  *device = &selected;
  return strncmp(pci, "0000:1", 6);
}
int nvmlDeviceGetUtilizationRates(void* device, unsigned* rates) {
  rates[0] = 97;
  return device != &selected;
}
int nvmlDeviceGetMemoryInfo(void* device, unsigned long long* memory) {
  memory[2] = 3 << 20;
  return device != &selected;
}

#endif
