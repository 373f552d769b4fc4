//! Which grant an address needs.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// How far a connection reaches. A grant of `Private` covers `Public` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Public,
    /// This machine, or a network behind it.
    Private,
}

/// `None` for an address that no grant covers.
pub fn classify(address: IpAddr) -> Option<Reach> {
    match address {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> Option<Reach> {
    // Alibaba, Azure and Oracle keep metadata services outside the link-local range.
    let metadata = [[100, 100, 100, 200], [168, 63, 129, 16], [192, 0, 0, 192]];
    match address.octets() {
        octets if metadata.contains(&octets) => None,
        [0 | 224.., ..] | [169, 254, ..] => None,
        [10 | 127, ..]
        | [100, 64..=127, ..]
        | [172, 16..=31, ..]
        | [192, 168, ..]
        | [192, 0, 0, _]
        | [198, 18 | 19, ..] => Some(Reach::Private),
        _ => Some(Reach::Public),
    }
}

fn classify_v6(address: Ipv6Addr) -> Option<Reach> {
    match address.segments() {
        // IPv4-mapped, NAT64 and 6to4 addresses lead to the IPv4 address within.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => classify_v4((u32::from(high) << 16 | u32::from(low)).into()),
        // The metadata services of AWS and Google, and Teredo, which hides an IPv4 address.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] | [0x2001, 0, ..] => None,
        [0, 0, 0, 0, 0, 0, 0, 1] | [0xfc00..=0xfdff, ..] => Some(Reach::Private),
        [0x2000..=0x3fff, ..] => Some(Reach::Public),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_needs_the_grant_of_where_it_leads() {
        let public = "203.0.113.7 198.51.100.1 192.0.2.1 172.32.0.1 100.128.0.1 223.255.255.255 \
            2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7";
        let private = "127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 \
            100.64.0.1 100.127.0.1 198.18.0.1 ::1 fc00::1 fd12::1 ::ffff:127.0.0.1 \
            64:ff9b::10.0.0.1 2002:a00:1::";
        let never = "169.254.169.254 169.254.0.1 100.100.100.200 168.63.129.16 192.0.0.192 \
            0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 :: fe80::1 ff02::1 fd00:ec2::254 \
            fd20:ce::254 ::ffff:169.254.169.254 ::ffff:0.0.0.0 64:ff9b::169.254.169.254 \
            64:ff9b:1::1 2002:a9fe:a9fe:: ::127.0.0.1 2001::1";
        for (addresses, reach) in
            [(public, Some(Reach::Public)), (private, Some(Reach::Private)), (never, None)]
        {
            for address in addresses.split_whitespace() {
                assert_eq!(classify(address.parse().unwrap()), reach, "{address}");
            }
        }
    }
}
