//! Chooses programs that together reach all that a corpus does.
//!
//! A server has state, so a program that reaches nothing of its own may still open the way for a later one. A choice
//! therefore counts only once it has been run.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// How often the corpus is run again to tell which programs are needed for the state that they leave.
const MAX_TRIALS: usize = 40;

/// In the list of programs, which has the smallest first.
pub type Positions = BTreeSet<usize>;

/// `reached` is what each program reached when all ran. `run` takes some, in order, on a fresh server, and gives
/// what they reached together. The result holds `pinned`, and reaches all that is `wanted`.
pub fn choose<T: Ord>(
    reached: &[BTreeSet<T>],
    wanted: &BTreeSet<T>,
    pinned: &Positions,
    run: &mut dyn FnMut(&Positions) -> anyhow::Result<BTreeSet<T>>,
) -> anyhow::Result<Positions> {
    let mut kept: Positions = (0..reached.len()).collect();
    let covered = covered_by_others(reached, wanted, pinned);
    let mut groups = VecDeque::from([&covered[..]]);
    for _ in 0..MAX_TRIALS {
        let Some(group) = groups.pop_front().filter(|group| !group.is_empty()) else { break };
        let smaller = &kept - &group.iter().copied().collect();
        if wanted.is_subset(&run(&smaller)?) {
            kept = smaller;
        } else if group.len() > 1 {
            let (larger_programs, smaller_programs) = group.split_at(group.len() / 2);
            groups.extend([larger_programs, smaller_programs]);
        }
    }
    Ok(kept)
}

/// The programs that a server without state could do without, the largest first.
fn covered_by_others<T: Ord>(
    reached: &[BTreeSet<T>],
    wanted: &BTreeSet<T>,
    pinned: &Positions,
) -> Vec<usize> {
    let mut holders: BTreeMap<&T, usize> = BTreeMap::new();
    for mark in reached.iter().flat_map(|marks| marks.intersection(wanted)) {
        *holders.entry(mark).or_default() += 1;
    }
    let leave_out = |position: &usize| {
        let marks = || reached[*position].intersection(wanted);
        let is_covered = marks().all(|mark| holders[mark] > 1);
        marks()
            .filter(|_| is_covered)
            .for_each(|mark| _ = holders.entry(mark).and_modify(|count| *count -= 1));
        is_covered
    };
    (0..reached.len()).rev().filter(|position| !pinned.contains(position)).filter(leave_out).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `edges` gives a program's, by its position and the programs that run.
    fn chosen(count: usize, pinned: &[usize], edges: impl Fn(usize, &Positions) -> Vec<u8>) -> Positions {
        let all: Positions = (0..count).collect();
        let reached: Vec<BTreeSet<u8>> =
            all.iter().map(|it| edges(*it, &all).into_iter().collect()).collect();
        let wanted = reached.iter().flatten().copied().collect();
        let mut run = |some: &Positions| Ok(some.iter().flat_map(|it| edges(*it, some)).collect());
        choose(&reached, &wanted, &pinned.iter().copied().collect(), &mut run).unwrap()
    }

    #[test]
    fn a_program_is_kept_for_the_state_that_it_leaves() {
        let edges = |program, running: &Positions| match program {
            199 if running.contains(&13) && running.contains(&150) => vec![0, 1],
            _ => vec![0],
        };
        assert_eq!(chosen(200, &[], edges), [13, 150, 199].into());
    }

    #[test]
    fn small_programs_go_before_a_large_one_unless_that_is_needed_anyway() {
        let programs = [vec![0], vec![1], vec![0, 1], vec![2], vec![2, 3]];
        assert_eq!(chosen(5, &[], |program, _| programs[program].clone()), [0, 1, 4].into());
        assert_eq!(chosen(5, &[2], |program, _| programs[program].clone()), [2, 4].into());
    }
}
