//! The requests that AMD SMI and libdrm make of a GPU's render node, without which AMD SMI crashes.
//!
//! A render node is an ordinary file that `exec` has written, and that holds the answers.
#![expect(unsafe_code, reason = "it is exported, and is given C's pointers")]

use std::ffi::{c_int, c_ulong};

use wavesmith::exec::RenderNode;

use crate::driver::next;

const DRM_IOCTL_VERSION: u32 = 0xc040_6400;
const DRM_IOCTL_GET_CLIENT: u32 = 0xc028_6405;
const DRM_IOCTL_AMDGPU_INFO: u32 = 0x4020_6445;

/// Room for a string, whose length is then set to that of the whole string.
#[repr(C)]
struct Text {
    length: usize,
    room: *mut u8,
}

/// `struct drm_version`.
#[repr(C)]
struct Version {
    numbers: [c_int; 3],
    /// The driver's name, date and description.
    texts: [Text; 3],
}

/// The start of `struct drm_amdgpu_info`.
#[repr(C)]
struct Query {
    room: *mut u8,
    size: u32,
    number: u32,
}

fn node_behind(descriptor: c_int) -> Option<RenderNode> {
    let mut bytes = [0; 4096];
    // SAFETY: there is that much room.
    let size = unsafe { libc::pread(descriptor, bytes.as_mut_ptr().cast(), bytes.len(), 0) };
    serde_json::from_slice(&bytes[..usize::try_from(size).ok()?]).ok()
}

/// # Safety
///
/// `argument` must be that of the request.
unsafe fn answer(node: &RenderNode, request: u32, argument: usize) -> Option<()> {
    // SAFETY: as the caller promises, and each pointer in it has as much room as is said beside it.
    unsafe {
        if request == DRM_IOCTL_VERSION {
            let version = (argument as *mut Version).as_mut()?;
            version.numbers = [3, 61, 0];
            for (text, value) in version.texts.iter_mut().zip(["amdgpu", "0", "AMD GPU"]) {
                if !text.room.is_null() {
                    text.room.copy_from(value.as_ptr(), value.len().min(text.length));
                }
                text.length = value.len();
            }
        } else if request == DRM_IOCTL_GET_CLIENT {
            // The second member says whether the client is authenticated, which on a render node it never is.
            (argument as *mut [c_int; 2]).as_mut()?[1] = 0;
        } else {
            let query = (argument as *const Query).as_ref().filter(|query| !query.room.is_null())?;
            let value = node.amdgpu_info.get(&query.number)?;
            query.room.write_bytes(0, query.size as usize);
            query.room.copy_from(value.as_ptr(), value.len().min(query.size as usize));
        }
    }
    Some(())
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn ioctl(descriptor: c_int, request: c_ulong, argument: usize) -> c_int {
    // SAFETY: the arguments are those of `ioctl`, and `errno` is this thread's own.
    unsafe {
        let result = next!(ioctl)(descriptor as usize, request as usize, argument, 0, 0, 0) as c_int;
        let is_ours = matches!(request as u32, DRM_IOCTL_VERSION | DRM_IOCTL_GET_CLIENT | DRM_IOCTL_AMDGPU_INFO);
        if result == -1 && is_ours && *libc::__errno_location() == libc::ENOTTY {
            if node_behind(descriptor).and_then(|node| answer(&node, request as u32, argument)).is_some() {
                return 0;
            }
            *libc::__errno_location() = libc::ENOTTY;
        }
        result
    }
}
