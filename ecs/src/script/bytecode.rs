//! Finds the upvalues that each function of a compiled script assigns to.
//!
//! An upvalue is a local variable that a closure has captured. Scripts must keep no state in the VM, and Luau can
//! freeze a table but not an upvalue, so the `constants` module checks after each handler that no upvalue has changed.
//! This file narrows that check to the upvalues that some code assigns to, which in most scripts is none. The format is
//! the one that Luau's `lvmload.cpp` reads, and the opcodes are those of its `Bytecode.h`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

const KNOWN_VERSIONS: RangeInclusive<u8> = 9..=11;
const TYPES_VERSION: u8 = 3;

const SET_UPVALUE: u8 = 10;
const NEW_CLOSURE: u8 = 19;
const CAPTURE: u8 = 70;
/// The kind of `CAPTURE` that passes one of a function's own upvalues on to a closure.
const CAPTURE_UPVALUE: u8 = 2;

/// The upvalues that a function or a closure inside it assigns to, counted from 0, each with the first
/// line that does so.
pub(super) type Assignments = BTreeMap<u8, u32>;

/// The assignments of each function, in the order of the bytecode. `None` if its format is unknown.
pub(super) fn assignments(bytecode: &[u8]) -> Option<Vec<Assignments>> {
    let mut reader = Reader(bytecode);
    let [version, types_version] = reader.array()?;
    if !KNOWN_VERSIONS.contains(&version) || types_version != TYPES_VERSION {
        return None;
    }
    let strings = reader.number()?;
    for _ in 0..strings {
        reader.list(1)?;
    }
    // The list of the names of userdata types ends with a zero byte.
    while reader.array()? != [0] {
        reader.number()?;
    }
    let mut functions = Vec::new();
    for _ in 0..reader.number()? {
        let function = reader.function(version)?;
        functions.push(function.assignments(&functions)?);
    }
    let _main = reader.number()?;
    reader.0.is_empty().then_some(functions)
}

struct Function<'a> {
    code: &'a [[u8; 4]],
    /// The numbers of the functions that it defines, which come before it in the bytecode.
    children: Vec<usize>,
    /// The line of each word of the code.
    lines: Vec<u32>,
}

impl Function<'_> {
    fn assignments(&self, earlier: &[Assignments]) -> Option<Assignments> {
        let (mut found, mut at) = (Assignments::new(), 0);
        while let Some(&[opcode, _, b, c]) = self.code.get(at) {
            if opcode == SET_UPVALUE {
                found.entry(b).or_insert(*self.lines.get(at)?);
            } else if opcode == NEW_CLOSURE {
                // A `CAPTURE` follows for each upvalue of the new closure.
                let child = *self.children.get(usize::from(u16::from_le_bytes([b, c])))?;
                for (&upvalue, &line) in earlier.get(child)? {
                    let capture = *self.code.get(at + 1 + usize::from(upvalue))?;
                    if let [CAPTURE, CAPTURE_UPVALUE, own, _] = capture {
                        found.entry(own).or_insert(line);
                    }
                }
            }
            at += words_of(opcode);
        }
        Some(found)
    }
}

/// The length of an instruction in 32-bit words. Some are followed by a word of data.
fn words_of(opcode: u8) -> usize {
    match opcode {
        7 | 8 | 12 | 15 | 16 | 20 | 27..=32 | 53 | 55 | 58 | 60 | 66 | 74 | 75 => 2,
        77..=80 | 83..=88 => 2,
        _ => 1,
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    /// An integer in LEB128.
    fn number(&mut self) -> Option<usize> {
        let length = self.0.iter().position(|&byte| byte < 0x80)? + 1;
        let digits = self.bytes(length)?.iter().rev();
        Some(digits.fold(0, |number, &byte| number << 7 | usize::from(byte & 0x7f)))
    }

    /// A count, followed by that many items of `size` bytes.
    fn list(&mut self, size: usize) -> Option<&'a [u8]> {
        let count = self.number()?;
        self.bytes(count.checked_mul(size)?)
    }

    /// A count, followed by that many integers.
    fn numbers(&mut self) -> Option<Vec<usize>> {
        (0..self.number()?).map(|_| self.number()).collect()
    }

    fn function(&mut self, version: u8) -> Option<Function<'a>> {
        let [_stack_size, _parameters, _upvalues, _is_variadic, _flags] = self.array()?;
        let _types = self.list(1)?;
        let code = self.list(4)?.as_chunks().0;
        for _ in 0..self.number()? {
            self.skip_constant()?;
        }
        let children = self.numbers()?;
        let (_line_defined, _name) = (self.number()?, self.number()?);
        let lines = self.lines(code.len())?;
        let [0] = self.array()? else {
            // A flag other than 0 means that the names of locals follow. `compile` does not ask for those, so they are
            // not parsed here.
            return None;
        };
        let feedback_slots = if version >= 11 { self.number()? } else { 0 };
        for _ in 0..feedback_slots {
            let (_kind, _instruction) = (self.bytes(1)?, self.number()?);
        }
        Some(Function { code, children, lines })
    }

    fn skip_constant(&mut self) -> Option<()> {
        const NIL: u8 = 0;
        const BOOLEAN: u8 = 1;
        const NUMBER: u8 = 2;
        const STRING: u8 = 3;
        const IMPORT: u8 = 4;
        const TABLE: u8 = 5;
        const CLOSURE: u8 = 6;
        const VECTOR: u8 = 7;
        const TABLE_WITH_VALUES: u8 = 8;
        match self.array()? {
            [NIL] => Some(()),
            [BOOLEAN] => self.bytes(1).map(drop),
            [NUMBER] => self.bytes(8).map(drop),
            [STRING | CLOSURE] => self.number().map(drop),
            [IMPORT] => self.bytes(4).map(drop),
            [TABLE] => self.numbers().map(drop),
            [VECTOR] => self.bytes(16).map(drop),
            [TABLE_WITH_VALUES] => (0..self.number()?).try_for_each(|_| {
                let (_key, _value) = (self.number()?, self.bytes(4)?);
                Some(())
            }),
            _ => None,
        }
    }

    /// Reads the source line of each word of code. The words are grouped into runs of equal length, and a word's line
    /// is its run's base line plus a one-byte offset. Bases and offsets are both delta-encoded.
    fn lines(&mut self, words: usize) -> Option<Vec<u32>> {
        let [1, run_log2] = self.array()? else { return None };
        let (mut lines, mut base, mut offset) = (Vec::with_capacity(words), 0_u32, 0_u8);
        for run in self.bytes(words)?.chunks(1_usize.checked_shl(run_log2.into())?) {
            base = base.wrapping_add(u32::from_le_bytes(self.array()?));
            for &step in run {
                offset = offset.wrapping_add(step);
                lines.push(base.wrapping_add(offset.into()));
            }
        }
        Some(lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::sandbox::compile;

    /// If an upgrade of Luau changes the format, scripts stay correct but get slower. This test then fails.
    #[test]
    fn only_assigned_upvalues_are_found_in_the_bytecode_of_this_luau() {
        let gap = "\n".repeat(300);
        let source = format!(
            "local read, written = {{ a = 1.5, b = true, c = nil }}, vector.create(1, 2, 3)
            function outer(x: number)
                local own = math.abs(read.a) + #{{ p = x }} + 0.25{gap}
                return function() own += 1 written = read end
            end"
        );
        let found = assignments(&compile(&source).unwrap()).unwrap();
        let lines: Vec<Vec<u32>> =
            found.iter().map(|function| function.values().copied().collect()).collect();
        assert_eq!(lines, [vec![304, 304], vec![304], vec![]]);
        assert!(found[1].contains_key(&1), "`read` is upvalue 0 of `outer`");

        assert!(assignments(&compile(include_str!("prelude.luau")).unwrap()).is_some());
    }
}
