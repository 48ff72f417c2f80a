//! A device for programs that have none.

use wgpu::{Backends, ErrorFilter};

use crate::resources::LABEL;
use crate::{Error, Result};

/// A device without a window.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// Has the least limits that wgpu runs on, but for the size of textures.
    pub device: wgpu::Device,
    /// The device's queue.
    pub queue: wgpu::Queue,
    /// The adapter's name and kind.
    pub adapter: wgpu::AdapterInfo,
}

impl Gpu {
    /// The features with which an encoder can time a frame. A device has them if its adapter does.
    pub const TIMESTAMPS: wgpu::Features =
        wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

    /// Opens the fastest adapter; OpenGL only if there is no other. `WGPU_BACKEND` narrows the choice.
    pub fn open() -> Result<Self> {
        let allowed = Backends::from_env().unwrap_or(Backends::all());
        let adapter = [Backends::PRIMARY, Backends::GL].into_iter().find_map(|backends| {
            let descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
            let instance =
                wgpu::Instance::new(wgpu::InstanceDescriptor { backends: backends & allowed, ..descriptor });
            let power_preference =
                wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
            let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
            let adapter = pollster::block_on(instance.request_adapter(&options)).ok()?;
            adapter
                .get_downlevel_capabilities()
                .flags
                .contains(wgpu::DownlevelFlags::VERTEX_STORAGE)
                .then_some(adapter)
        });
        let adapter = adapter.ok_or(Error::NoAdapter)?;
        let (device, queue) =
            pollster::block_on(adapter.request_device(&Self::descriptor(&adapter))).map_err(Error::device)?;
        Ok(Self { device, queue, adapter: adapter.get_info() })
    }

    /// What [`open`](Self::open) asks of an adapter, for those who choose their own.
    pub fn descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
        wgpu::DeviceDescriptor {
            label: LABEL,
            required_features: adapter.features() & Self::TIMESTAMPS,
            required_limits: wgpu::Limits::downlevel_defaults().using_resolution(adapter.limits()),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }
    }

    /// Runs `work`, and returns as an error what wgpu would otherwise panic on, such as running out
    /// of memory.
    pub fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = work();
        // Every scope must be popped, the innermost first.
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        errors.first().map_or(result, |error| Err(Error::device(error)))
    }
}

impl Error {
    pub(crate) fn invalid(problem: impl Into<String>) -> Self {
        quadrel::Error::Invalid(problem.into()).into()
    }

    pub(crate) fn device(error: impl ToString) -> Self {
        Self::Device(error.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
