//! The plain module's exports. The caller owns and frees all three buffers of a call.
#![allow(unsafe_code, reason = "pointers are the ABI")]

use std::alloc::Layout;
use std::ptr::{self, NonNull};

fn layout(len: usize) -> Option<Layout> {
    Layout::array::<u8>(len).ok()
}

/// Room for `len` bytes, or 0 if memory cannot hold them.
#[unsafe(no_mangle)]
pub extern "C" fn alloc(len: usize) -> *mut u8 {
    match layout(len) {
        _ if len == 0 => NonNull::dangling().as_ptr(),
        // SAFETY: the layout is not empty.
        Some(layout) => unsafe { std::alloc::alloc(layout) },
        None => ptr::null_mut(),
    }
}

/// # Safety
/// The buffer must come from `alloc` or `call`, with this length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dealloc(pointer: *mut u8, len: usize) {
    if let Some(layout) = layout(len).filter(|_| len > 0 && !pointer.is_null()) {
        // SAFETY: both kinds of buffer were allocated with this layout.
        unsafe { std::alloc::dealloc(pointer, layout) }
    }
}

/// Returns `pointer << 32 | length` of the JSON answer.
///
/// # Safety
/// Both buffers must come from `alloc`, with these lengths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn call(op: *const u8, op_len: usize, input: *const u8, input_len: usize) -> u64 {
    let bytes = |pointer: *const u8, len: usize| match pointer.is_null() {
        true => &[][..],
        // SAFETY: the caller has filled the buffer, and frees it only after the call.
        false => unsafe { std::slice::from_raw_parts(pointer, len) },
    };
    let answer = podballast_core::call(bytes(op, op_len), bytes(input, input_len));
    let answer = Box::leak(answer.into_boxed_str());
    (answer.as_mut_ptr().expose_provenance() as u64) << 32 | answer.len() as u64
}
