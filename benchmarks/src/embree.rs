//! Just enough of Embree 4's C interface, on one thread. Layouts follow its headers as built by
//! default: one instance level, with instance arrays.

use std::ffi::{c_char, c_void};
use std::ptr::null;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use quadrel::glam::{DVec3, Vec3};
use quadrel::{Mesh, Ray};

type Handle = *mut c_void;
type TracePacket<const N: usize> =
    unsafe extern "C" fn(*const Lanes, Handle, *mut RayHit<N>, *const Arguments);
const NATIVE_RAY16_SUPPORTED: u32 = 34;
const NONE: u32 = u32::MAX;

/// `RTCRayHit` for one lane, and `RTCRayHit8` or `RTCRayHit16` for more; the ray alone is its prefix.
#[repr(C, align(64))]
struct RayHit<const N: usize> {
    origin: [[f32; N]; 3],
    near: [f32; N],
    direction: [[f32; N]; 3],
    time: [f32; N],
    far: [f32; N],
    mask: [u32; N],
    id_and_flags: [[u32; N]; 2],
    normal_and_uv: [[f32; N]; 5],
    primitive: [u32; N],
    geometry_and_instance: [[u32; N]; 3],
}

#[repr(C, align(64))]
struct Lanes([i32; 16]);

/// `RTCIntersectArguments` and `RTCOccludedArguments`.
#[repr(C)]
struct Arguments {
    flags: u32,
    features: u32,
    context_and_callbacks: [usize; 3],
}

#[repr(C, align(16))]
struct PointQuery {
    point: [f32; 3],
    time: f32,
    radius: f32,
}

/// Two matrices, two ids, and a stack size that must start at zero.
#[repr(C, align(16))]
struct PointQueryContext([u32; 36]);

/// The start of `RTCPointQueryFunctionArguments`.
#[repr(C)]
struct PointQueryArguments<'a> {
    query: &'a mut PointQuery,
    mesh: &'a Mesh,
    primitive: u32,
}

unsafe extern "C" {
    fn rtcNewDevice(config: *const c_char) -> Handle;
    fn rtcReleaseDevice(device: Handle);
    fn rtcSetDeviceMemoryMonitorFunction(
        device: Handle,
        monitor: extern "C" fn(&AtomicIsize, isize, bool) -> bool,
        bytes: *const AtomicIsize,
    );
    fn rtcNewScene(device: Handle) -> Handle;
    fn rtcSetSceneFlags(scene: Handle, flags: u32);
    fn rtcCommitScene(scene: Handle);
    fn rtcReleaseScene(scene: Handle);
    fn rtcNewGeometry(device: Handle, kind: u32) -> Handle;
    fn rtcSetNewGeometryBuffer(
        geometry: Handle,
        kind: u32,
        slot: u32,
        format: u32,
        stride: usize,
        count: usize,
    ) -> *mut u8;
    fn rtcCommitGeometry(geometry: Handle);
    fn rtcAttachGeometry(scene: Handle, geometry: Handle) -> u32;
    fn rtcReleaseGeometry(geometry: Handle);
    fn rtcIntersect1(scene: Handle, ray: *mut RayHit<1>, arguments: *const Arguments);
    fn rtcOccluded1(scene: Handle, ray: *mut RayHit<1>, arguments: *const Arguments);
    fn rtcIntersect8(valid: *const Lanes, scene: Handle, rays: *mut RayHit<8>, arguments: *const Arguments);
    fn rtcOccluded8(valid: *const Lanes, scene: Handle, rays: *mut RayHit<8>, arguments: *const Arguments);
    fn rtcGetDeviceProperty(device: Handle, property: u32) -> isize;
    fn rtcIntersect16(valid: *const Lanes, scene: Handle, rays: *mut RayHit<16>, arguments: *const Arguments);
    fn rtcOccluded16(valid: *const Lanes, scene: Handle, rays: *mut RayHit<16>, arguments: *const Arguments);
    fn rtcPointQuery(
        scene: Handle,
        query: *mut PointQuery,
        context: *mut PointQueryContext,
        visit: extern "C" fn(&mut PointQueryArguments) -> bool,
        mesh: *const c_void,
    ) -> bool;
}

/// Embree's trade between speed and rays lost at edges.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// No scene flags.
    Default = 0,
    /// `RTC_SCENE_FLAG_ROBUST`.
    Robust = 4,
}

/// How rays are handed to Embree.
#[derive(Clone, Copy, Debug)]
pub enum Packets {
    /// One at a time.
    Single,
    /// In the widest packets that the processor runs natively: sixteen or eight.
    Incoherent,
    /// The same, with the hint that they run together.
    Coherent,
}

impl Packets {
    /// Every way, so that a benchmark can take the quickest.
    pub const ALL: [Self; 3] = [Self::Single, Self::Incoherent, Self::Coherent];
}

/// One geometry on a device of its own, built at medium quality by [`commit`](Self::commit).
#[derive(Debug)]
pub struct Scene {
    device: Handle,
    scene: Handle,
    bytes: Box<AtomicIsize>,
    input_bytes: isize,
}

impl Scene {
    /// The triangles of a mesh, relative to its origin.
    pub fn triangles(mesh: &Mesh, mode: Mode) -> Self {
        Self::new(mode, 0, mesh.positions(), (0, 0x5003), mesh.triangles())
    }

    /// A grid geometry of under 32768 vertices a side, given row by row.
    pub fn grid(positions: &[[f32; 3]], columns: u16, mode: Mode) -> Self {
        let (columns, rows) = (u32::from(columns), (positions.len() / usize::from(columns)) as u32);
        Self::new(mode, 2, positions, (8, 0xA001), &[[0, columns, columns | rows << 16]])
    }

    fn new(
        mode: Mode,
        kind: u32,
        positions: &[[f32; 3]],
        (buffer, format): (u32, u32),
        items: &[[u32; 3]],
    ) -> Self {
        extern "C" fn count(bytes: &AtomicIsize, change: isize, _after: bool) -> bool {
            bytes.fetch_add(change, Relaxed);
            true
        }
        let bytes = Box::new(AtomicIsize::new(0));
        // SAFETY: each buffer is filled with as many 12-byte items as it was made for, and the
        // counter outlives the device.
        unsafe {
            let device = rtcNewDevice(c"threads=1".as_ptr());
            assert!(!device.is_null(), "Embree could not start");
            rtcSetDeviceMemoryMonitorFunction(device, count, &raw const *bytes);
            let (scene, geometry) = (rtcNewScene(device), rtcNewGeometry(device, kind));
            rtcSetSceneFlags(scene, mode as u32);
            rtcSetNewGeometryBuffer(geometry, 1, 0, 0x9003, 12, positions.len())
                .copy_from(positions.as_ptr().cast(), size_of_val(positions));
            rtcSetNewGeometryBuffer(geometry, buffer, 0, format, 12, items.len())
                .copy_from(items.as_ptr().cast(), size_of_val(items));
            rtcCommitGeometry(geometry);
            rtcAttachGeometry(scene, geometry);
            rtcReleaseGeometry(geometry);
            Self { device, scene, input_bytes: bytes.load(Relaxed), bytes }
        }
    }

    /// Builds the tree. This is the step to time; call it before any query.
    pub fn commit(self) -> Self {
        // SAFETY: the scene is live.
        unsafe { rtcCommitScene(self.scene) };
        self
    }

    /// The memory that the tree takes, beyond the vertices and indices.
    pub fn bytes(&self) -> usize {
        (self.bytes.load(Relaxed) - self.input_bytes) as usize
    }

    /// The distance to each ray's first hit, or infinity.
    pub fn first_hits(&self, rays: &[LocalRay], packets: Packets, distances: &mut [f32]) {
        // SAFETY: the functions take the layouts that `trace` passes.
        unsafe { self.trace(rays, packets, distances, rtcIntersect1, rtcIntersect8, rtcIntersect16) }
    }

    /// Negative infinity for each ray that is blocked.
    pub fn any_hits(&self, rays: &[LocalRay], packets: Packets, distances: &mut [f32]) {
        // SAFETY: as above; these read only the ray at the start of the layout.
        unsafe { self.trace(rays, packets, distances, rtcOccluded1, rtcOccluded8, rtcOccluded16) }
    }

    #[inline(always)]
    unsafe fn trace(
        &self,
        rays: &[LocalRay],
        packets: Packets,
        distances: &mut [f32],
        single: unsafe extern "C" fn(Handle, *mut RayHit<1>, *const Arguments),
        eight: TracePacket<8>,
        sixteen: TracePacket<16>,
    ) {
        if let Packets::Single = packets {
            for (ray, distance) in rays.iter().zip(distances) {
                let mut query = RayHit::new(std::slice::from_ref(ray));
                // SAFETY: the scene is committed and the query is aligned.
                unsafe { single(self.scene, &raw mut query, null()) };
                *distance = query.far[0];
            }
            return;
        }
        // SAFETY: the device is live.
        match unsafe { rtcGetDeviceProperty(self.device, NATIVE_RAY16_SUPPORTED) } {
            0 => self.trace_packets(rays, packets, distances, eight),
            _ => self.trace_packets(rays, packets, distances, sixteen),
        }
    }

    #[inline(always)]
    fn trace_packets<const N: usize>(
        &self,
        rays: &[LocalRay],
        packets: Packets,
        distances: &mut [f32],
        trace: TracePacket<N>,
    ) {
        let flags = u32::from(matches!(packets, Packets::Coherent)) << 16;
        let arguments = Arguments { flags, features: u32::MAX, context_and_callbacks: [0; 3] };
        for (rays, distances) in rays.chunks(N).zip(distances.chunks_mut(N)) {
            let valid = Lanes(std::array::from_fn(|lane| -i32::from(lane < rays.len())));
            let mut query = RayHit::new(rays);
            // SAFETY: the scene is committed, and the mask and the query are aligned.
            unsafe { trace(&raw const valid, self.scene, &raw mut query, &raw const arguments) };
            distances.copy_from_slice(&query.far[..rays.len()]);
        }
    }

    /// The distance from a point to the mesh that this scene was made from. Embree only walks the
    /// tree; the distance to a triangle is the caller's to compute.
    pub fn nearest(&self, mesh: &Mesh, point: Vec3) -> f32 {
        extern "C" fn visit(arguments: &mut PointQueryArguments) -> bool {
            let corners = arguments.mesh.triangles()[arguments.primitive as usize];
            let [a, b, c] =
                corners.map(|i| parry3d::math::Vector::from(arguments.mesh.positions()[i as usize]));
            let triangle = parry3d::shape::Triangle::new(a, b, c);
            let distance = parry3d::query::PointQuery::distance_to_local_point(
                &triangle,
                arguments.query.point.into(),
                true,
            );
            let nearer = distance < arguments.query.radius;
            arguments.query.radius = arguments.query.radius.min(distance);
            nearer
        }
        let mut query = PointQuery { point: point.into(), time: 0.0, radius: f32::INFINITY };
        let mut context = PointQueryContext([0; 36]);
        context.0[32..34].fill(NONE);
        // SAFETY: the scene is committed, and the mesh outlives the call.
        unsafe {
            rtcPointQuery(self.scene, &raw mut query, &raw mut context, visit, (&raw const *mesh).cast())
        };
        query.radius
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        // SAFETY: each handle is released once.
        unsafe {
            rtcReleaseScene(self.scene);
            rtcReleaseDevice(self.device);
        }
    }
}

/// A ray in single precision, made ahead so that the conversion is not timed.
#[derive(Clone, Copy, Debug)]
pub struct LocalRay {
    origin: Vec3,
    direction: Vec3,
    far: f32,
}

impl LocalRay {
    /// The ray relative to the origin of a scene's vertices.
    pub fn new(ray: &Ray, origin: DVec3) -> Self {
        Self {
            origin: (ray.origin - origin).as_vec3(),
            direction: ray.direction.as_vec3(),
            far: ray.max_distance as f32,
        }
    }
}

impl<const N: usize> RayHit<N> {
    #[inline(always)]
    fn new(rays: &[LocalRay]) -> Self {
        let mut query = Self {
            origin: [[0.0; N]; 3],
            near: [0.0; N],
            direction: [[0.0; N]; 3],
            time: [0.0; N],
            far: [0.0; N],
            mask: [u32::MAX; N],
            id_and_flags: [[0; N]; 2],
            normal_and_uv: [[0.0; N]; 5],
            primitive: [NONE; N],
            geometry_and_instance: [[NONE; N]; 3],
        };
        for (lane, ray) in rays.iter().enumerate().take(N) {
            for axis in 0..3 {
                query.origin[axis][lane] = ray.origin[axis];
                query.direction[axis][lane] = ray.direction[axis];
            }
            query.far[lane] = ray.far;
        }
        query
    }
}
