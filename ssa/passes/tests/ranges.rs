//! Every range of three bits, against every pair of numbers in them.

use phizz_ir::{Conversion, Op, Shape, Type};
use phizz_passes::analysis::{Range, transfer};
use phizz_passes::optimize::fold::fold;

const TYPE: Type = Type::Int(3);

fn ranges() -> impl Iterator<Item = Range> {
    (0..64).map(|ends| Range::new(TYPE, ends / 8, ends % 8))
}

fn numbers(range: Range) -> impl Iterator<Item = u128> {
    (0..8).filter(move |&bits| range.contains(bits))
}

fn pairs() -> impl Iterator<Item = (Range, Range)> {
    ranges().flat_map(|a| ranges().map(move |b| (a, b)))
}

#[test]
fn a_hull_covers_both_and_an_intersection_what_they_share() {
    for (a, b) in pairs() {
        assert!(numbers(a).chain(numbers(b)).all(|bits| a.hull(b).contains(bits)));
        let shared: Vec<u128> = numbers(a).filter(|&bits| b.contains(bits)).collect();
        assert_eq!(a.intersect(b).is_none(), shared.is_empty());
        assert!(shared.iter().all(|&bits| a.intersect(b).unwrap().contains(bits)));
        assert_eq!(a.covers(b), numbers(b).all(|bits| a.contains(bits)));
    }
}

#[test]
fn every_result_is_in_the_range_that_its_operands_give() {
    for &op in Op::ALL {
        let Shape::Fixed { operands, .. } = op.shape() else { continue };
        let ty = match op {
            Op::Compare(_) => Type::I1,
            Op::Convert(Conversion::Trunc) => Type::Int(2),
            Op::Convert(Conversion::Zext | Conversion::Sext) => Type::Int(5),
            Op::Binary(_) | Op::Unary(_) | Op::Divide(_) | Op::Pi(_) => TYPE,
            _ => continue,
        };
        for (a, b) in pairs() {
            let range = transfer(op, ty, &[a, b][..operands.len()]);
            for bits in numbers(a).flat_map(|x| numbers(b).map(move |y| [x, y])) {
                let is_false = matches!(op, Op::Pi(cond) if fold(Op::Compare(cond), TYPE, Type::I1, &bits) == Some(0));
                let Some(result) =
                    fold(op, TYPE, ty, &bits[..operands.len()]).filter(|_| !is_false)
                else {
                    continue;
                };
                assert!(
                    range.is_some_and(|range| range.contains(result)),
                    "{} of {a:?} and {b:?} is {range:?}, without {result}",
                    op.name()
                );
            }
        }
    }
}
