//! The system calls that a job may not make. Mounts and namespaces are the wall; this keeps the
//! kernel's riskier corners out of reach as well.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const DENIED: &[i64] = &[
    // Other processes' memory and files.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    // Ways round this filter. The C library falls back from `clone3` to `clone`.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_clone3,
    // The operator's key rings, which no namespace hides.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Mounts, namespaces and the kernel itself.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_move_mount,
    libc::SYS_open_tree,
    libc::SYS_fsopen,
    libc::SYS_setns,
    libc::SYS_open_by_handle_at,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
];

/// x86-64 has a second set of call numbers, with this bit set.
const X32: i64 = 0x4000_0000;
/// In that set: `ioctl`, `ptrace`, `process_vm_readv` and `process_vm_writev`.
const X32_OWN_NUMBERS: [i64; 4] = [514, 521, 539, 540];

/// Applies the filter to this thread and to all that it starts.
pub(super) fn install() -> Result<()> {
    let when = |argument: u8, test: SeccompCmpOp, value: u64| -> Result<SeccompRule> {
        Ok(SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            test,
            value,
        )?])?)
    };
    let new_user = u64::try_from(libc::CLONE_NEWUSER)?;
    let user_namespace = vec![when(0, SeccompCmpOp::MaskedEq(new_user), new_user)?];
    // `TIOCSTI` and `TIOCLINUX` type into a terminal.
    let typing = vec![when(1, SeccompCmpOp::Eq, 0x5412)?, when(1, SeccompCmpOp::Eq, 0x541c)?];
    // A virtual machine's sockets to its host are in no network namespace.
    let vsock = vec![when(0, SeccompCmpOp::Eq, u64::try_from(libc::AF_VSOCK)?)?];

    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        DENIED.iter().map(|call| (*call, Vec::new())).collect();
    rules.extend([
        (libc::SYS_clone, user_namespace.clone()),
        (libc::SYS_unshare, user_namespace),
        (libc::SYS_ioctl, typing),
        (libc::SYS_socket, vsock),
    ]);
    if cfg!(target_arch = "x86_64") {
        let twins: Vec<i64> = rules.keys().copied().chain(X32_OWN_NUMBERS).collect();
        rules.extend(twins.into_iter().map(|call| (call | X32, Vec::new())));
    }
    // "No such call" is the answer that programs have a fallback for.
    let refuse = SeccompAction::Errno(u32::try_from(libc::ENOSYS)?);
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
