//! Just enough of GDAL's C interface, loaded when the benchmark runs.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use quadrel::terrain::Window;

type Handle = *mut c_void;
type RasterIo =
    unsafe extern "C" fn(Handle, c_int, u32, u32, u32, u32, *mut f32, u32, u32, c_int, c_int, c_int) -> c_int;

pub struct Gdal(Library);

impl Gdal {
    /// The library at `path`, or else the system's.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let usual = (26..50).map(|version| format!("libgdal.so.{version}")).chain(["libgdal.dylib".into()]);
        let names: Vec<_> = path.map_or(usual.collect(), |path| vec![path.display().to_string()]);
        // SAFETY: loading GDAL runs only its own initialisers.
        let library = names.iter().find_map(|name| unsafe { Library::new(name) }.ok());
        let gdal = Self(library.context("GDAL's library was not found: install gdal-bin")?);
        // SAFETY: the signature is that of gdal.h.
        unsafe { gdal.0.get::<unsafe extern "C" fn()>(b"GDALAllRegister")?() };
        Ok(gdal)
    }

    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        let (name, value) = (CString::new(name)?, CString::new(value)?);
        // SAFETY: the signature is that of cpl_conv.h, and both strings are copied.
        unsafe {
            self.0.get::<unsafe extern "C" fn(*const c_char, *const c_char)>(b"CPLSetConfigOption")?(
                name.as_ptr(),
                value.as_ptr(),
            );
        }
        Ok(())
    }

    /// Opens a file and reads each window of its first band into the start of `heights`.
    pub fn read(&self, path: &str, windows: &[Window], heights: &mut [f32]) -> Result<()> {
        const FLOAT32: c_int = 6;
        let name = CString::new(path)?;
        assert!(windows.iter().all(|window| window.samples() <= heights.len() as u64));
        // SAFETY: the signatures are those of gdal.h, and every window fits the buffer.
        unsafe {
            let file = self.0.get::<unsafe extern "C" fn(*const c_char, c_int) -> Handle>(b"GDALOpen")?(
                name.as_ptr(),
                0,
            );
            ensure!(!file.is_null(), "GDAL cannot open {path}");
            let band =
                self.0.get::<unsafe extern "C" fn(Handle, c_int) -> Handle>(b"GDALGetRasterBand")?(file, 1);
            let read = self.0.get::<RasterIo>(b"GDALRasterIO")?;
            let is_read = windows.iter().all(|&Window { column, row, columns, rows }| {
                read(band, 0, column, row, columns, rows, heights.as_mut_ptr(), columns, rows, FLOAT32, 0, 0)
                    == 0
            });
            self.0.get::<unsafe extern "C" fn(Handle)>(b"GDALClose")?(file);
            ensure!(is_read, "GDAL cannot read {path}");
        }
        Ok(())
    }
}
