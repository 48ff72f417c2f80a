//! Square patches of one size in an array texture, where those not drawn lately make room.

use foldhash::HashMap;
use wgpu::{TextureFormat, TextureUsages};

use crate::{Renderer, resources};

/// The shape of an atlas, whose texels have four bytes.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Texels along a side of a patch.
    pub side: u32,
    /// Patches across and down a layer. Not the same, as OpenGL takes six square layers for a cube.
    pub grid: [u32; 2],
    pub format: TextureFormat,
}

impl Shape {
    pub fn patches_in_layer(self) -> u32 {
        self.grid[0] * self.grid[1]
    }

    pub fn layer_bytes(self) -> u64 {
        u64::from(4 * self.side * self.side * self.patches_in_layer())
    }
}

pub struct Atlas {
    pub view: wgpu::TextureView,
    shape: Shape,
    /// For each slot, the key of its patch and the frame that it was last drawn in.
    slots: Vec<Option<(u64, u64)>>,
    by_key: HashMap<u64, u32>,
    /// Where the search for a free slot goes on.
    hand: usize,
}

impl Atlas {
    /// With no layers it holds nothing, but can be bound.
    pub fn new(device: &wgpu::Device, shape: Shape, layers: u32) -> Self {
        let size = shape.grid.map(|patches| if layers == 0 { patches } else { patches * shape.side });
        let descriptor =
            resources::texture(size, shape.format, TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST);
        let slots = vec![None; (layers * shape.patches_in_layer()) as usize];
        Self {
            view: resources::texture_array(device, descriptor, layers),
            shape,
            slots,
            by_key: HashMap::default(),
            hand: 0,
        }
    }

    pub fn layers(&self) -> u32 {
        self.slots.len() as u32 / self.shape.patches_in_layer()
    }

    /// The column, row and layer of a patch's first texel; `None` if every slot has been drawn in
    /// this frame. A patch that is not there yet is uploaded.
    pub fn place<T: AsRef<[u8]>>(
        &mut self,
        renderer: &Renderer,
        key: u64,
        frame: u64,
        texels: impl FnOnce() -> T,
    ) -> Option<wgpu::Origin3d> {
        let known = self.by_key.get(&key).copied();
        let slot = known.or_else(|| self.free_slot(frame))?;
        let Shape { side, grid: [across, down], .. } = self.shape;
        let origin = wgpu::Origin3d {
            x: slot % across * side,
            y: slot / across % down * side,
            z: slot / (across * down),
        };
        let evicted = self.slots[slot as usize].replace((key, frame));
        if known.is_none() {
            if let Some((old_key, _)) = evicted {
                self.by_key.remove(&old_key);
            }
            self.by_key.insert(key, slot);
            let to = wgpu::TexelCopyTextureInfo { origin, ..self.view.texture().as_image_copy() };
            resources::write_texels(&renderer.queue, to, [side; 2], texels().as_ref());
        }
        Some(origin)
    }

    fn free_slot(&mut self, frame: u64) -> Option<u32> {
        let unused_for = |frames: u64| {
            let is_unused = |&slot: &usize| self.slots[slot].is_none_or(|(_, drawn)| drawn + frames <= frame);
            (self.hand..self.slots.len()).chain(0..self.hand).find(is_unused)
        };
        // A patch of the last frame is likely to be drawn again, but one upload beats a new atlas.
        let slot = unused_for(2).or_else(|| unused_for(1))?;
        self.hand = slot + 1;
        Some(slot as u32)
    }
}
