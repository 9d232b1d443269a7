//! The waPC shell around the core. It fetches what the core asks for and holds no rule.

mod clock;
mod error;
mod fetch;
mod host;
mod policy;
mod settings;
mod validate;

pub use policy::Policy;
pub use validate::register;

// Faster than the standard allocator on the many small lists of a pod.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// Exports a [`Policy`] over waPC, and embeds its metadata.
#[macro_export]
macro_rules! export {
    ($policy:ty) => {
        #[allow(unsafe_code, reason = "the host finds this by name")]
        #[unsafe(no_mangle)]
        pub extern "C" fn wapc_init() {
            $crate::register::<$policy>();
        }

        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code, reason = "a custom section is never executed")]
        #[unsafe(link_section = "io.kubewarden.metadata")]
        #[used]
        static METADATA: [u8; include_bytes!(concat!(env!("OUT_DIR"), "/metadata.json")).len()] =
            *include_bytes!(concat!(env!("OUT_DIR"), "/metadata.json"));
    };
}
