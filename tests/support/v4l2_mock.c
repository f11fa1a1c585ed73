// The kernel's side of V4L2, for LD_PRELOAD: /dev/video99 is a YUYV camera and /dev/video10 an H.264 decoder.
// Both produce flat frames with MOCK_LUMA. After MOCK_FRAME_COUNT frames of one connection, MOCK_FAULT applies:
// "unplug" (ENODEV), "stall" (no more frames, and blocking calls never return) or "discard" (the decoder
// consumes its input and returns nothing). MOCK_DEV is a directory that stands in for /dev when it is listed.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define CALL_LIBC(name, ...) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

enum { MAX_DESCRIPTORS = 1024, MAX_BUFFERS = 32, BUFFER_BYTES = 1 << 18, MOCK_LUMA = 77, REORDER_DEPTH = 2 };
enum { CAMERA_PERIOD_MICROSECONDS = 20000, MAX_TIMESTAMPS = 4096 };
enum DeviceType { NONE, CAMERA, DECODER };

typedef struct {
  int indices[MAX_BUFFERS];
  int count;
} Queue;

typedef struct {
  enum DeviceType type;
  int width, height, is_nonblocking, is_draining, frame_count;
  Queue free_frames, consumed_packets;
  long timestamps[MAX_TIMESTAMPS];  // Of the frames that the decoder has yet to return, in microseconds.
  int timestamp_count;
  long next_frame_time;
} Device;

static Device *devices[MAX_DESCRIPTORS];
int mock_packet_count;  // Packets given to any decoder; tests read it through ctypes.

static Device *find_device(int descriptor) {
  return descriptor >= 0 && descriptor < MAX_DESCRIPTORS ? devices[descriptor] : NULL;
}

static int has_fault(const Device *device, const char *name) {
  const char *fault = getenv("MOCK_FAULT");
  return fault && !strcmp(fault, name) && device->frame_count >= atoi(getenv("MOCK_FRAME_COUNT"));
}

static int return_error(int code) {
  errno = code;
  return -1;
}

static int pop_index(Queue *queue) {
  int index = queue->indices[0];
  memmove(queue->indices, queue->indices + 1, --queue->count * sizeof(int));
  return index;
}

static long get_microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int open_path(const char *path, int flags, int mode) {
  enum DeviceType type = !strcmp(path, "/dev/video99") ? CAMERA : !strcmp(path, "/dev/video10") ? DECODER : NONE;
  if (type == NONE) return CALL_LIBC(open64, path, flags, mode);
  int descriptor = memfd_create("v4l2", 0);  // Backs the buffers that FFmpeg maps.
  if (ftruncate(descriptor, 2 * MAX_BUFFERS * BUFFER_BYTES)) return -1;
  Device *device = calloc(1, sizeof(Device));
  *device = (Device){.type = type, .width = 128, .height = 96, .is_nonblocking = flags & O_NONBLOCK};
  devices[descriptor] = device;
  return descriptor;
}

int open(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  int mode = va_arg(arguments, int);
  va_end(arguments);
  return open_path(path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int close(int descriptor) {
  if (find_device(descriptor)) {
    free(devices[descriptor]);
    devices[descriptor] = NULL;
  }
  return CALL_LIBC(close, descriptor);
}

DIR *opendir(const char *path) { return CALL_LIBC(opendir, strcmp(path, "/dev") ? path : getenv("MOCK_DEV")); }

static int has_decoded_frame(const Device *device) {
  return device->free_frames.count && (device->timestamp_count > REORDER_DEPTH || device->is_draining);
}

int poll(struct pollfd *requests, nfds_t count, int timeout) {
  Device *device = count == 1 ? find_device(requests->fd) : NULL;
  if (!device) return CALL_LIBC(poll, requests, count, timeout);
  int events = (device->consumed_packets.count ? POLLOUT : 0) | (has_decoded_frame(device) ? POLLIN : 0);
  requests->revents = has_fault(device, "stall") ? 0 : events & requests->events;
  while (!requests->revents && timeout < 0) pause();
  return requests->revents != 0;
}

static int return_frame(int descriptor, Device *device, struct v4l2_buffer *buffer, long timestamp) {
  static unsigned char pixels[BUFFER_BYTES];
  int pixel_count = device->width * device->height;
  buffer->index = pop_index(&device->free_frames);
  buffer->bytesused = device->type == CAMERA ? 2 * pixel_count : 3 * pixel_count / 2;
  buffer->timestamp = (struct timeval){timestamp / 1000000, timestamp % 1000000};
  for (unsigned offset = 0; offset < buffer->bytesused; offset++) {
    int is_luma = device->type == CAMERA ? offset % 2 == 0 : offset < (unsigned)pixel_count;
    pixels[offset] = is_luma ? MOCK_LUMA : 128;
  }
  device->frame_count++;
  return pwrite(descriptor, pixels, buffer->bytesused, buffer->index * BUFFER_BYTES) < 0 ? -1 : 0;
}

static int dequeue_camera_frame(int descriptor, Device *device, struct v4l2_buffer *buffer) {
  if (has_fault(device, "unplug")) return return_error(ENODEV);
  while (has_fault(device, "stall") || get_microseconds() < device->next_frame_time) {
    if (device->is_nonblocking) return return_error(EAGAIN);
    usleep(1000);
  }
  device->next_frame_time = get_microseconds() + CAMERA_PERIOD_MICROSECONDS;
  return return_frame(descriptor, device, buffer, get_microseconds());
}

static int dequeue_decoded_frame(int descriptor, Device *device, struct v4l2_buffer *buffer) {
  if (has_fault(device, "discard")) device->timestamp_count = 0;
  if (!has_decoded_frame(device)) return return_error(EAGAIN);
  if (!device->timestamp_count) {
    buffer->index = pop_index(&device->free_frames);
    buffer->bytesused = 0;
    buffer->flags = V4L2_BUF_FLAG_LAST;
    return 0;
  }
  int earliest = 0;
  for (int index = 1; index < device->timestamp_count; index++) {
    if (device->timestamps[index] < device->timestamps[earliest]) earliest = index;
  }
  long timestamp = device->timestamps[earliest];
  device->timestamps[earliest] = device->timestamps[--device->timestamp_count];
  return return_frame(descriptor, device, buffer, timestamp);
}

static unsigned get_pixel_format(const Device *device, unsigned buffer_type) {
  if (device->type == CAMERA) return V4L2_PIX_FMT_YUYV;
  return buffer_type == V4L2_BUF_TYPE_VIDEO_OUTPUT ? V4L2_PIX_FMT_H264 : V4L2_PIX_FMT_YUV420;
}

static int negotiate_format(Device *device, struct v4l2_format *format, int is_setting) {
  struct v4l2_pix_format *pixels = &format->fmt.pix;
  if (is_setting && device->type == DECODER && pixels->width) {
    device->width = pixels->width;
    device->height = pixels->height;
  }
  *pixels = (struct v4l2_pix_format){
      .width = device->width,
      .height = device->height,
      .pixelformat = get_pixel_format(device, format->type),
      .field = V4L2_FIELD_NONE,
      .bytesperline = device->type == CAMERA ? 2 * device->width : device->width,
      .sizeimage = BUFFER_BYTES,
  };
  return 0;
}

static int handle_buffer_request(int descriptor, Device *device, unsigned request, struct v4l2_buffer *buffer) {
  int is_packet = buffer->type == V4L2_BUF_TYPE_VIDEO_OUTPUT;
  Queue *queue = is_packet ? &device->consumed_packets : &device->free_frames;
  buffer->length = BUFFER_BYTES;
  buffer->flags = 0;
  if (request == VIDIOC_QUERYBUF) {
    buffer->m.offset = (buffer->index + (is_packet ? MAX_BUFFERS : 0)) * BUFFER_BYTES;
  } else if (request == VIDIOC_QBUF) {
    queue->indices[queue->count++] = buffer->index;
    if (is_packet && device->timestamp_count < MAX_TIMESTAMPS) {
      mock_packet_count++;
      device->timestamps[device->timestamp_count++] = buffer->timestamp.tv_sec * 1000000 + buffer->timestamp.tv_usec;
    }
  } else if (is_packet) {
    if (!queue->count) return return_error(EAGAIN);
    buffer->index = pop_index(queue);
  } else {
    return (device->type == CAMERA ? dequeue_camera_frame : dequeue_decoded_frame)(descriptor, device, buffer);
  }
  return 0;
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void *data = va_arg(arguments, void *);
  va_end(arguments);
  Device *device = find_device(descriptor);
  if (!device) return CALL_LIBC(ioctl, descriptor, request, data);
  switch ((unsigned)request) {
    case VIDIOC_QUERYCAP: {
      unsigned role = device->type == CAMERA ? V4L2_CAP_VIDEO_CAPTURE : V4L2_CAP_VIDEO_M2M;
      *(struct v4l2_capability *)data = (struct v4l2_capability){.capabilities = V4L2_CAP_STREAMING | role};
      return 0;
    }
    case VIDIOC_ENUM_FMT: {
      struct v4l2_fmtdesc *description = data;
      description->pixelformat = get_pixel_format(device, description->type);
      return description->index ? return_error(EINVAL) : 0;
    }
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
    case VIDIOC_TRY_FMT:
      return negotiate_format(device, data, (unsigned)request != VIDIOC_G_FMT);
    case VIDIOC_G_PARM:
      ((struct v4l2_streamparm *)data)->parm.capture.timeperframe = (struct v4l2_fract){1, 50};
      return 0;
    case VIDIOC_REQBUFS: {
      struct v4l2_requestbuffers *buffers = data;
      if (buffers->count > MAX_BUFFERS) buffers->count = MAX_BUFFERS;
      return 0;
    }
    case VIDIOC_QUERYBUF:
    case VIDIOC_QBUF:
    case VIDIOC_DQBUF:
      return handle_buffer_request(descriptor, device, request, data);
    case VIDIOC_DECODER_CMD:
      device->is_draining = 1;
      return 0;
    case VIDIOC_G_INPUT:
      *(int *)data = 0;
      return 0;
    case VIDIOC_ENUMINPUT:
    case VIDIOC_S_PARM:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
    case VIDIOC_SUBSCRIBE_EVENT:
      return 0;
    default:
      return return_error(EINVAL);
  }
}
