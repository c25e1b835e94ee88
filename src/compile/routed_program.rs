//! What devreg keeps beside each `nvrtcProgram` of a routed target.
//!
//! The host holds NVRTC's own program, which gets every call but the compile. So NVRTC checks the arguments, and
//! can take the program over at any time: it only has to make up for the compile that it was spared.

use std::ffi::{CStr, CString, c_char, c_int};
use std::iter::successors;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use cudarc::nvrtc::sys::nvrtcResult;
use once_cell::race::OnceBox;

use super::request::{Outputs, Request};
use super::route::{HostNvrtc, explain};
use crate::log;
use crate::sync::Mutex;

/// Runs `nvrtcCompileProgram` on NVRTC's own program.
pub type SparedCompile = Box<dyn FnOnce(&[CString]) + Send>;

enum Stage {
    /// NVRTC answers every call.
    Unrouted,
    Recording(Request),
    Served(Request, Box<Outputs>, SparedCompile),
    /// NVRTC answers every call, but the host may still point to lowered names.
    HandedOver(#[expect(dead_code)] Vec<CString>),
}

/// One node of a list that is as long as the most programs that were ever alive at once. Programs share no lock,
/// so a fork cannot lose one because another was changing.
pub struct RoutedProgram {
    /// 0 while the node is free.
    handle: AtomicUsize,
    stage: Mutex<Stage>,
    next: OnceBox<Self>,
}

static FIRST: RoutedProgram = RoutedProgram::free();

impl RoutedProgram {
    const fn free() -> Self {
        Self { handle: AtomicUsize::new(0), stage: Mutex::new(Stage::Unrouted), next: OnceBox::new() }
    }

    pub fn find(handle: usize) -> Option<&'static Self> {
        successors(Some(&FIRST), |node| node.next.get()).find(|node| node.handle.load(Acquire) == handle)
    }

    pub fn create(handle: usize, request: Request) {
        let mut node = &FIRST;
        while node.handle.compare_exchange(0, handle, AcqRel, Acquire).is_err() {
            node = node.next.get_or_init(|| Box::new(Self::free()));
        }
        *node.stage() = Stage::Recording(request);
    }

    pub fn destroy(&self) {
        self.take_stage();
        self.handle.store(0, Release);
    }

    fn stage(&self) -> impl std::ops::DerefMut<Target = Stage> {
        self.stage.lock_or_reset(|| Stage::Unrouted)
    }

    fn take_stage(&self) -> Stage {
        std::mem::replace(&mut self.stage(), Stage::Unrouted)
    }

    fn if_served<T>(&self, read: impl FnOnce(&Request, &Outputs) -> Option<T>) -> Option<T> {
        match &*self.stage.read_or_reset(|| Stage::Unrouted) {
            Stage::Served(request, outputs, _) => read(request, outputs),
            _ => None,
        }
    }

    /// Brings NVRTC's own program to where it would be without devreg, and leaves it to NVRTC from then on.
    pub fn hand_over(&self) {
        let next = match self.take_stage() {
            Stage::Recording(_) => Stage::Unrouted,
            Stage::Served(request, outputs, compile) => {
                log::note(explain(&request, "a later call on its program needs NVRTC's own state"));
                compile(&request.options);
                Stage::HandedOver(outputs.lowered_names)
            }
            other => other,
        };
        *self.stage() = next;
    }

    /// Here and below, the answer is NVRTC's result code, or `None` if the host must call NVRTC itself.
    pub fn add_name_expression(&self, expression: &CStr) -> Option<c_int> {
        if let Stage::Recording(request) = &mut *self.stage() {
            request.name_expressions.push(expression.into());
        }
        self.if_compiled(|_, _| nvrtcResult::NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION as c_int)
    }

    pub fn compile(
        &self,
        nvrtc: &HostNvrtc<'_>,
        options: Vec<CString>,
        spared: SparedCompile,
    ) -> Option<c_int> {
        // A second compile may keep outputs of the first, which only NVRTC knows.
        self.hand_over_if_served();
        let request = match self.take_stage() {
            Stage::Recording(request) => Request { options, ..request },
            other => {
                *self.stage() = other;
                return None;
            }
        };
        let outputs = nvrtc.serve(&request)?;
        let result = outputs.result;
        *self.stage() = Stage::Served(request, outputs.into(), spared);
        Some(result)
    }

    /// `store` gets the symbol, which lives as long as the program, or null.
    pub fn lowered_name(&self, expression: &CStr, store: impl FnOnce(*const c_char)) -> Option<c_int> {
        self.if_compiled(|request, outputs| {
            let index = request.name_expressions.iter().position(|added| **added == *expression);
            store(index.map_or(std::ptr::null(), |index| outputs.lowered_names[index].as_ptr()));
            index.map_or(nvrtcResult::NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID as c_int, |_| 0)
        })
    }

    /// `None` unless the program was served.
    pub fn with_outputs<T>(&self, read: impl FnOnce(&Outputs) -> T) -> Option<T> {
        self.if_served(|_, outputs| Some(read(outputs)))
    }

    /// After a failed compile, what NVRTC says about names depends on how far it got.
    fn if_compiled(&self, answer: impl FnOnce(&Request, &Outputs) -> c_int) -> Option<c_int> {
        let answer =
            self.if_served(|request, outputs| (outputs.result == 0).then(|| answer(request, outputs)));
        if answer.is_none() {
            self.hand_over_if_served();
        }
        answer
    }

    fn hand_over_if_served(&self) {
        if self.with_outputs(|_| ()).is_some() {
            self.hand_over();
        }
    }
}
