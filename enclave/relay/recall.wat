;; An admission harness: how much an agent recalls under a memory-decay rule.
;;
;; The memory holds 24 facts, each with a strength. At every step all strengths lose `memory_decay`
;; parts in 10,000. Being asked for adds 1 to a fact's strength, and a fact that is not held pushes out
;; the weakest. Three questions in five are about the present topic, 16 facts that change every 400
;; steps; the rest are never asked again. With too little decay old topics crowd out the new one, and
;; with too much the passing questions do. The questions are seeded, so every run is the same.
;;
;; In: a `name=value` line for each rule. Out: `score`, the questions in 1,000 that were recalled, and
;; `floor`, which is the rule `recall_floor` if there is one.
(module
  (memory (export "memory") 2)
  (data (i32.const 0) "\nmemory_decay=")
  (data (i32.const 16) "\nrecall_floor=")
  (data (i32.const 32) "score=floor=")
  ;; From 256, 24 slots of 16 bytes: an f64 strength, then the fact's number.
  (global $slots i32 (i32.const 256))
  (global $slots_end i32 (i32.const 640))
  (global $output i32 (i32.const 1024))
  ;; A newline stands before the input, so that its first line starts as the others do.
  (data (i32.const 2047) "\n")
  (global $input (export "input") i32 (i32.const 2048))
  (global $steps i32 (i32.const 2000))
  (global $seed (mut i32) (i32.const 2031))

  ;; Marsaglia's xorshift32.
  (func $random (param $below i32) (result i32)
    (local $x i32)
    (local.set $x (global.get $seed))
    (local.set $x (i32.xor (local.get $x) (i32.shl (local.get $x) (i32.const 13))))
    (local.set $x (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 17))))
    (local.set $x (i32.xor (local.get $x) (i32.shl (local.get $x) (i32.const 5))))
    (global.set $seed (local.get $x))
    (i32.rem_u (local.get $x) (local.get $below)))

  ;; The number after the 14 bytes at $key, at most 1,000,000; or -1 if the input lacks them.
  (func $rule (param $key i32) (param $end i32) (result i32)
    (local $at i32) (local $number i32) (local $digit i32)
    (local.set $at (i32.sub (global.get $input) (i32.const 1)))
    (loop $search
      (if (i32.ge_u (local.get $at) (local.get $end)) (then (return (i32.const -1))))
      (if (i32.or
            (i64.ne (i64.load (local.get $at)) (i64.load (local.get $key)))
            (i64.ne (i64.load offset=6 (local.get $at)) (i64.load offset=6 (local.get $key))))
        (then
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (br $search))))
    (loop $digits
      (local.set $digit (i32.sub (i32.load8_u offset=14 (local.get $at)) (i32.const 48)))
      (if (i32.lt_u (local.get $digit) (i32.const 10))
        (then
          (local.set $number (i32.add (i32.mul (local.get $number) (i32.const 10)) (local.get $digit)))
          (if (i32.gt_u (local.get $number) (i32.const 1000000)) (then (return (i32.const 1000000))))
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (br $digits))))
    (local.get $number))

  ;; One step: everything decays to the share $kept, and $fact is asked for. Gives 1 if it was held.
  (func $ask (param $fact i32) (param $kept f64) (result i32)
    (local $slot i32) (local $held i32) (local $weakest i32) (local $strength f64)
    (local.set $slot (local.tee $weakest (global.get $slots)))
    (loop $each
      (local.set $strength (f64.mul (f64.load (local.get $slot)) (local.get $kept)))
      (f64.store (local.get $slot) (local.get $strength))
      (if (i32.eq (i32.load offset=8 (local.get $slot)) (local.get $fact))
        (then (local.set $held (local.get $slot))))
      (if (f64.lt (local.get $strength) (f64.load (local.get $weakest)))
        (then (local.set $weakest (local.get $slot))))
      (local.set $slot (i32.add (local.get $slot) (i32.const 16)))
      (br_if $each (i32.lt_u (local.get $slot) (global.get $slots_end))))
    (if (local.get $held)
      (then
        (f64.store (local.get $held) (f64.add (f64.load (local.get $held)) (f64.const 1)))
        (return (i32.const 1))))
    (f64.store (local.get $weakest) (f64.const 1))
    (i32.store offset=8 (local.get $weakest) (local.get $fact))
    (i32.const 0))

  (func $question (param $step i32) (result i32)
    (if (result i32) (i32.lt_u (call $random (i32.const 5)) (i32.const 3))
      (then
        (i32.add
          (i32.mul (i32.div_u (local.get $step) (i32.const 400)) (i32.const 16))
          (i32.add (call $random (i32.const 16)) (i32.const 1))))
      (else (i32.add (local.get $step) (i32.const 1000000)))))

  ;; Writes $number in decimal at $at, and gives the place after it.
  (func $digits (param $at i32) (param $number i32) (result i32)
    (if (i32.ge_u (local.get $number) (i32.const 10))
      (then (local.set $at (call $digits (local.get $at) (i32.div_u (local.get $number) (i32.const 10))))))
    (i32.store8 (local.get $at) (i32.add (i32.rem_u (local.get $number) (i32.const 10)) (i32.const 48)))
    (i32.add (local.get $at) (i32.const 1)))

  ;; Writes a line of the 6 bytes at $name and $number, and gives the place after it.
  (func $figure (param $at i32) (param $name i32) (param $number i32) (result i32)
    (memory.copy (local.get $at) (local.get $name) (i32.const 6))
    (local.set $at (call $digits (i32.add (local.get $at) (i32.const 6)) (local.get $number)))
    (i32.store8 (local.get $at) (i32.const 10))
    (i32.add (local.get $at) (i32.const 1)))

  (func (export "run") (param $length i32) (result i64)
    (local $end i32) (local $decay i32) (local $floor i32) (local $kept f64)
    (local $step i32) (local $recalled i32) (local $out i32)
    (local.set $end (i32.add (global.get $input) (local.get $length)))
    (local.set $decay (call $rule (i32.const 0) (local.get $end)))
    (local.set $floor (call $rule (i32.const 16) (local.get $end)))
    ;; With no such rule, or one out of range, there is nothing to measure.
    (if (i32.gt_u (local.get $decay) (i32.const 10000)) (then (unreachable)))
    (local.set $kept
      (f64.sub (f64.const 1) (f64.div (f64.convert_i32_u (local.get $decay)) (f64.const 10000))))
    (loop $each
      (local.set $recalled
        (i32.add (local.get $recalled) (call $ask (call $question (local.get $step)) (local.get $kept))))
      (local.set $step (i32.add (local.get $step) (i32.const 1)))
      (br_if $each (i32.lt_u (local.get $step) (global.get $steps))))
    (local.set $out
      (call $figure (global.get $output) (i32.const 32)
        (i32.div_u (i32.mul (local.get $recalled) (i32.const 1000)) (global.get $steps))))
    (if (i32.ge_s (local.get $floor) (i32.const 0))
      (then (local.set $out (call $figure (local.get $out) (i32.const 38) (local.get $floor)))))
    (i64.or
      (i64.shl (i64.extend_i32_u (global.get $output)) (i64.const 32))
      (i64.extend_i32_u (i32.sub (local.get $out) (global.get $output))))))
