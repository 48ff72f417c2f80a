//! A camera, and the rays, matrices and culling volume that follow from it.

use glam::{DMat4, DVec2, DVec3, DVec4};

use crate::Result;
use crate::error::require;
use crate::geometry::{Aabb, Axis, ClipDepth, Frustum, Ray, Sphere, View};

/// How a camera projects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lens {
    /// Rays fan out from the eye.
    Perspective {
        /// The vertical field of view, between 0 and 180.
        fov_degrees: f64,
    },
    /// Rays are parallel, and start in the plane through the eye.
    Orthographic {
        /// The height of the picture in scene units.
        height: f64,
        /// How far along the view axis the picture reaches.
        depth: f64,
    },
}

/// A point of view and a picture size, in scene space.
///
/// ```
/// use quadrel::{Axis, Camera, Lens, glam::dvec3};
///
/// let lens = Lens::Perspective { fov_degrees: 60.0 };
/// let camera = Camera::new(dvec3(0.0, -9.0, 2.0), dvec3(0.0, 0.0, 0.0), Axis::Z, lens, [1280, 720])?;
/// let view = camera.with_far(500.0)?.view();
/// # Ok::<(), quadrel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    eye: DVec3,
    axes: [DVec3; 3],
    up: Axis,
    lens: Lens,
    size: [u32; 2],
    far: f64,
    clip_distance: f64,
    /// Half the picture's height: at depth one in perspective, else everywhere.
    half_height: f64,
}

impl Camera {
    /// What is nearer than this to the eye of a perspective camera may be clipped, unless it is
    /// [made for a small scene](Self::for_scene).
    pub const CLIP_DISTANCE: f64 = 0.05;

    /// A camera at `eye` that looks at `target`, for a picture of `size` columns and rows.
    /// The horizon is level; looking straight down, the first ground axis points right.
    pub fn new(eye: DVec3, target: DVec3, up: Axis, lens: Lens, size: [u32; 2]) -> Result<Self> {
        require!(eye.is_finite() && target.is_finite(), "the camera's eye and target must be finite");
        let forward = Ray::new(eye, target - eye).direction;
        require!(forward != DVec3::ZERO, "the camera's eye and target are the same point");
        require!(size[0] > 0 && size[1] > 0, "a picture cannot be {} x {} pixels", size[0], size[1]);
        let half_height = match lens {
            Lens::Perspective { fov_degrees } => {
                require!(
                    fov_degrees > 0.0 && fov_degrees < 180.0,
                    "the field of view must be between 0 and 180 degrees, not {fov_degrees}"
                );
                (fov_degrees.to_radians() / 2.0).tan()
            }
            Lens::Orthographic { height, depth } => {
                require!(
                    [height, depth].iter().all(|length| length.is_finite() && *length > 0.0),
                    "an orthographic view needs a positive height and depth, not {height} and {depth}"
                );
                height / 2.0
            }
        };
        let right = forward.cross(up.unit()).normalize_or(up.lift(DVec2::X, 0.0));
        let axes = [right, right.cross(forward), forward];
        let camera = Self {
            eye,
            axes,
            up,
            lens,
            size,
            far: f64::INFINITY,
            clip_distance: Self::CLIP_DISTANCE,
            half_height,
        };
        Frustum::from_view_projection(camera.relative_view_projection(), ClipDepth::ZeroToOne)?;
        Ok(camera)
    }

    /// The same camera, showing nothing farther than `far` from the eye.
    pub fn with_far(self, far: f64) -> Result<Self> {
        require!(far > 0.0, "the view distance must be positive, not {far}");
        Ok(Self { far, ..self })
    }

    /// The same camera, clipping no farther than a hundredth of the diagonal of a scene's bounds.
    pub fn for_scene(self, bounds: Aabb) -> Self {
        Self { clip_distance: Self::clip_distance_for(bounds), ..self }
    }

    /// The clip distance that [`for_scene`](Self::for_scene) sets.
    pub fn clip_distance_for(bounds: Aabb) -> f64 {
        let share = bounds.size().length() / 100.0;
        if share > 1e-12 { share.min(Self::CLIP_DISTANCE) } else { Self::CLIP_DISTANCE }
    }

    /// The same camera, rolled about its view axis until the picture's top points towards `top`.
    pub fn with_top(self, top: DVec3) -> Result<Self> {
        let forward = self.axes[2];
        let right = forward.cross(top.normalize_or_zero());
        require!(right.length() > 1e-9, "the camera's top must be finite, and not along its view axis");
        let right = right.reject_from_normalized(forward).normalize();
        Ok(Self { axes: [right, right.cross(forward), forward], ..self })
    }

    /// Where it is.
    pub fn eye(&self) -> DVec3 {
        self.eye
    }

    /// Unit vectors to the right of the picture, to its top, and along the view axis.
    pub fn axes(&self) -> [DVec3; 3] {
        self.axes
    }

    /// The scene's up axis.
    pub fn up(&self) -> Axis {
        self.up
    }

    /// How it projects.
    pub fn lens(&self) -> Lens {
        self.lens
    }

    /// The picture's columns and rows.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// The view distance; infinite by default.
    pub fn far(&self) -> f64 {
        self.far
    }

    /// The height of a pixel, in scene units, at a distance from the eye.
    #[inline]
    pub fn pixel_size(&self, distance: f64) -> f64 {
        let size = 2.0 * self.half_height / f64::from(self.size[1]);
        match self.lens {
            Lens::Perspective { .. } => size * distance,
            Lens::Orthographic { .. } => size,
        }
    }

    /// The ray through a place in the picture, given in pixels from its top left corner: the
    /// first pixel's centre is (0.5, 0.5).
    #[inline]
    pub fn ray(&self, pixel: DVec2) -> Ray {
        let [right, top, forward] = self.axes;
        let centred = (pixel - DVec2::from(self.size.map(f64::from)) / 2.0) * self.pixel_size(1.0);
        let offset = right * centred.x - top * centred.y;
        match self.lens {
            Lens::Perspective { .. } => {
                Ray { origin: self.eye, direction: (forward + offset).normalize(), max_distance: self.far }
            }
            Lens::Orthographic { depth, .. } => {
                let reach = (self.far * self.far - offset.length_squared()).max(0.0).sqrt();
                Ray { origin: self.eye + offset, direction: forward, max_distance: depth.min(reach) }
            }
        }
    }

    /// The depth of a perspective camera's near plane, whose corners lie at its clip distance.
    pub fn near(&self) -> f64 {
        self.clip_distance / self.half_extent().extend(1.0).length()
    }

    /// Maps positions *relative to the eye* to clip space, with reversed depth: `near / depth`
    /// in perspective, and one at the eye to zero at the full depth otherwise.
    pub fn relative_view_projection(&self) -> DMat4 {
        let ([right, top, forward], half) = (self.axes, self.half_extent());
        let (z, w) = match self.lens {
            Lens::Perspective { .. } => (DVec4::W * self.near(), forward.extend(0.0)),
            Lens::Orthographic { depth, .. } => ((-forward / depth).extend(1.0), DVec4::W),
        };
        DMat4::from_cols((right / half.x).extend(0.0), (top / half.y).extend(0.0), z, w).transpose()
    }

    /// The volume that the picture shows.
    pub fn view(&self) -> View {
        let frustum = Frustum::from_view_projection(self.relative_view_projection(), ClipDepth::ZeroToOne)
            .expect("checked when the camera was made");
        let reach = self.far.is_finite().then_some(Sphere { centre: self.eye, radius: self.far });
        View { reach, ..frustum.translated(self.eye).into() }
    }

    fn half_extent(&self) -> DVec2 {
        DVec2::new(f64::from(self.size[0]) / f64::from(self.size[1]), 1.0) * self.half_height
    }
}
